// The "Try it" page. It runs the tokenizer in Hugging Face's library, once that has given the expected ids.
document.addEventListener("DOMContentLoaded", () => {
  const page = document.getElementById("tg-try");
  if (!page) return;
  // The version is that of tests/node/package.json, and the browser refuses a file with another hash.
  const LIBRARY = "https://cdn.jsdelivr.net/npm/@huggingface/tokenizers@0.2.0/dist/tokenizers.mjs";
  const INTEGRITY = "sha384-XNsk0cJdleRt4ka6UipTAQgdBmXZKtyMSQ29fMyEWTtagbc6pDnl3yY8jOPuPsqG";
  const LIBRARY_SECONDS = 20;
  const MOST_CHARACTERS = 5000; // redrawn at every key
  const RIGHT_TO_LEFT = /^[^\p{L}]*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
  const { element, visible, number, counted, load, fromBytes, byteTokens, isDisabled, setDisabled } = window.tokengraft;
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

  function result(tokenizer, text, firstAdded) {
    const panel = element("section", { className: "tg-result" }, element("h2", {}, tokenizer.label));
    let ids;
    try {
      ids = tokenizer.encode(text, form.special.checked);
    } catch (error) {
      panel.append(element("p", { className: "tg-warning" }, `The library cannot encode this: ${error.message}`));
      return panel;
    }
    const kind = (id) => (id === tokenizer.unknown ? "unknown" : id < firstAdded ? "core" : "extension");
    const runs = [];
    for (const id of ids) {
      if (id === tokenizer.unknown && id === runs.at(-1)?.id) runs.at(-1).times++;
      else runs.push({ id, times: 1 });
    }
    const chip = ({ id, times }) => {
      const token = element("bdi", {}, tokenizer.readable(id), times > 1 ? ` ×${times}` : "");
      return element("span", { className: `tg-${kind(id)}` }, token, element("small", {}, id));
    };
    const lost = ids.filter((id) => id === tokenizer.unknown).length;
    const detail = lost ? `${number(lost)} unknown` : `${([...text].length / ids.length).toFixed(2)} characters each`;
    panel.append(
      element("p", { className: "tg-count" }, element("strong", {}, counted(ids.length, "token")), ids.length ? detail : ""),
      element("div", { className: "tg-pieces", dir: RIGHT_TO_LEFT.test(text) ? "rtl" : "ltr" }, ...runs.map(chip)),
      element("p", { className: "tg-ids" }, `[${ids.join(", ")}]`),
    );
    return panel;
  }

  function show(tokenizers, { core, samples }) {
    const redraw = () => {
      const characters = [...form.text.value];
      const text = characters.slice(0, MOST_CHARACTERS).join("").replace(/\p{Surrogate}/gu, "\ufffd");
      const cut = page.querySelector(".tg-cut");
      cut.textContent = `Only the first ${number(MOST_CHARACTERS)} characters are tokenized.`;
      cut.hidden = characters.length <= MOST_CHARACTERS;
      const panels = tokenizers.map((tokenizer, index) => result(tokenizer, text, index ? Infinity : core));
      page.querySelector(".tg-results").replaceChildren(...panels);
    };
    const own = new Option("Your own text", ""); // its value keeps what was typed while a sample is shown
    form.sample.append(...samples.map(([label, text]) => new Option(label, text)), own);
    form.text.value = form.sample.value;
    form.addEventListener("input", ({ target }) => {
      if (target === form.sample) form.text.value = form.sample.value;
      if (target === form.text) [own.value, own.selected] = [form.text.value, true];
      redraw();
    });
    form.addEventListener("submit", (event) => event.preventDefault());
    [start.parentElement.hidden, form.hidden] = [true, false];
    redraw();
    form.sample.focus({ preventScroll: true }); // not the text, which would open a phone's keyboard
  }

  const explained = (promise, what) => promise.catch((error) => Promise.reject(new Error(`${what} (${error.message}).`)));

  start.addEventListener("click", async () => {
    if (isDisabled(start)) return;
    setDisabled(start, true);
    say("", "Loading…");
    try {
      const [{ Tokenizer }, data] = await Promise.all([
        explained(library(), "The library could not be loaded. Check your connection or content blocker, and start again"),
        explained(load("try-it"), "The tokenizer could not be loaded from this site"),
      ]);
      const build = async () => data.tokenizers.map((x) => runnable(Tokenizer, x));
      const tokenizers = await explained(build(), "The browser's library cannot run this tokenizer. Use it in Python");
      check(tokenizers);
      show(tokenizers, data);
    } catch (error) {
      say("tg-warning", error.message);
      setDisabled(start, false);
    }
  });
});
