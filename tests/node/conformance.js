// Usage: node conformance.js TOKENIZER_FOLDER
// Encodes the texts of the folder's conformance.json, and prints how many there were and those that differ.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Tokenizer } from "@huggingface/tokenizers";

const read = (name) => JSON.parse(readFileSync(join(process.argv[2], name), "utf8"));
const tokenizer = new Tokenizer(read("tokenizer.json"), read("tokenizer_config.json"));
const { cases } = read("conformance.json");

const mismatches = [];
for (const entry of cases) {
  for (const [key, add_special_tokens] of [["ids", false], ["ids_with_special_tokens", true]]) {
    const got = tokenizer.encode(entry.text, { add_special_tokens }).ids;
    if (!isDeepStrictEqual(got, entry[key])) mismatches.push({ text: entry.text, expected: entry[key], got });
  }
}
console.log(JSON.stringify({ checked: cases.length, mismatches }));
process.exitCode = mismatches.length ? 1 : 0;
