// Prints the vectors that transformers.js gives some texts, with the int8 model in a folder.
import { basename, dirname } from "node:path";
import { env, pipeline } from "@huggingface/transformers";

const [folder, ...texts] = process.argv.slice(2);
env.allowRemoteModels = false;
env.localModelPath = dirname(folder);
const model = await pipeline("feature-extraction", basename(folder), { dtype: "q8" });
console.log(JSON.stringify((await model(texts, { pooling: "mean", normalize: true })).tolist()));
