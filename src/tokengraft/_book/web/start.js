// Starting a page that runs a tokenizer in Hugging Face's library, which must first give the expected ids.
// `tokenizersOf` picks the tokenizers from the page's data, and `show` gets them, ready to run, and that data.
function tokengraftStart(page, name, tokenizersOf, show) {
  // The version is that of tests/node/package.json, and the browser refuses a file with another hash.
  const LIBRARY = "https://cdn.jsdelivr.net/npm/@huggingface/tokenizers@0.2.0/dist/tokenizers.mjs";
  const INTEGRITY = "sha384-XNsk0cJdleRt4ka6UipTAQgdBmXZKtyMSQ29fMyEWTtagbc6pDnl3yY8jOPuPsqG";
  const LIBRARY_SECONDS = 20;
  const { element, visible, load, fromBytes, byteTokens, isDisabled, setDisabled } = window.tokengraft;
  const [start, status, form] = [".tg-start button", ".tg-status", "form"].map((x) => page.querySelector(x));

  async function library() {
    const signal = AbortSignal.timeout(LIBRARY_SECONDS * 1000);
    const response = await fetch(LIBRARY, { integrity: INTEGRITY, referrerPolicy: "no-referrer", signal });
    return import(URL.createObjectURL(new Blob([await response.text()], { type: "text/javascript" })));
  }

  // The library spells an unknown character in bytes for BPE, but not for Unigram.
  function addByteFallback(model) {
    const encode = model.encode.bind(model);
    const pieces = (x) => (model.tokens_to_ids.has(x) ? x : byteTokens(x));
    model.encode = (words) => encode(words).flatMap(pieces);
  }

  function runnable(Tokenizer, { definition, byteLevel, ...facts }) {
    const tokenizer = new Tokenizer(definition, {});
    if (definition.model.type === "Unigram" && definition.model.byte_fallback) addByteFallback(tokenizer.model);
    const added = new Set(definition.added_tokens.map((token) => token.id));
    const encode = (text, special) => tokenizer.encode(text, { add_special_tokens: special }).ids;
    const readable = (id) => {
      const token = tokenizer.id_to_token(id) ?? "";
      const spelled = byteLevel && !added.has(id);
      return visible((spelled ? fromBytes(token) : token).replaceAll(" ", "▁"));
    };
    return { ...facts, encode, readable };
  }

  function fails(tokenizer, [text, ...expected]) {
    try {
      return expected.some((ids, special) => String(tokenizer.encode(text, Boolean(special))) !== String(ids));
    } catch {
      return true;
    }
  }

  function say(kind, ...parts) {
    status.className = `tg-status ${kind}`;
    status.replaceChildren(...parts);
  }

  function check(tokenizers) {
    const total = tokenizers.flatMap((x) => x.cases).length;
    const failed = tokenizers.flatMap((x) => x.cases.filter((test) => fails(x, test)));
    if (!failed.length) {
      return say("tg-passed", `The browser gives the same ids as Python in all ${total} conformance checks.`);
    }
    say(
      "tg-warning",
      `The browser's ids do not match Python's in ${failed.length} of ${total} conformance checks, such as `,
      element("code", { dir: "auto" }, visible(failed[0][0])),
      ". The ids below may be wrong too. For exact ids, download the tokenizer and use it in Python.",
    );
  }

  const explained = (promise, what) => promise.catch((error) => Promise.reject(new Error(`${what} (${error.message}).`)));

  start.addEventListener("click", async () => {
    if (isDisabled(start)) return;
    setDisabled(start, true);
    say("", "Loading…");
    try {
      const [{ Tokenizer }, data] = await Promise.all([
        explained(library(), "The library could not be loaded. Check your connection or content blocker, and start again"),
        explained(load(name), "The tokenizer could not be loaded from this site"),
      ]);
      const build = async () => tokenizersOf(data).map((x) => runnable(Tokenizer, x));
      const tokenizers = await explained(build(), "The browser's library cannot run this tokenizer. Use it in Python");
      check(tokenizers);
      form.addEventListener("submit", (event) => event.preventDefault());
      [start.parentElement.hidden, form.hidden] = [true, false];
      show(tokenizers, data);
    } catch (error) {
      say("tg-warning", error.message);
      setDisabled(start, false);
    }
  });
}
