// The "Try it" page. It shows the tokens and ids of what the reader types.
document.addEventListener("DOMContentLoaded", () => {
  const page = document.getElementById("tg-try");
  if (!page) return;
  const MOST_CHARACTERS = 5000; // redrawn at every key
  const RIGHT_TO_LEFT = /^[^\p{L}]*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
  const { element, number, counted } = window.tokengraft;
  const form = page.querySelector("form");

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
    redraw();
    form.sample.focus({ preventScroll: true }); // not the text, which would open a phone's keyboard
  }

  tokengraftStart(page, "try-it", (data) => data.tokenizers, show);
});
