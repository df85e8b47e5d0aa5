// The "Search" page. It ranks lines by the cosine of the static model's vectors, which it computes from int8 rows.
document.addEventListener("DOMContentLoaded", () => {
  const page = document.getElementById("tg-search");
  if (!page) return;
  const SHOWN = 10;
  const MOST_LINES = 5000;
  const { element, visible, number, counted } = window.tokengraft;
  const form = page.querySelector("form");

  function bytes(base64) {
    const text = atob(base64);
    const found = new Uint8Array(text.length);
    for (let place = 0; place < text.length; place++) found[place] = text.charCodeAt(place);
    return found.buffer;
  }

  // From a text to its vector, at unit length. A text with no known token gets zeros.
  function embedder(tokenizer, data) {
    const [matrix, scales] = [new Int8Array(bytes(data.matrix)), new Float32Array(bytes(data.scales))];
    const width = matrix.length / scales.length;
    return (text) => {
      const sum = new Float32Array(width);
      for (const id of tokenizer.encode(text.replace(/\p{Surrogate}/gu, "\ufffd"), false)) {
        for (let column = 0; column < width; column++) sum[column] += scales[id] * matrix[id * width + column];
      }
      const length = Math.hypot(...sum) || 1;
      return sum.map((value) => value / length);
    };
  }

  function hit({ label, text, cosine }) {
    const figure = element("span", { className: "tg-cosine" }, cosine.toFixed(2));
    const language = element("small", { className: "tg-aside" }, label);
    return element("li", {}, figure, element("bdi", {}, visible(text)), language);
  }

  function show([tokenizer], data) {
    const embed = embedder(tokenizer, data);
    const indexed = (lines) => lines.map(([label, text]) => ({ label, text, vector: embed(text) }));
    const sample = indexed(data.lines);
    let [lines, about] = [];
    const index = () => {
      const own = form.lines.value.split("\n").filter((line) => line.trim());
      lines = own.length ? indexed(own.slice(0, MOST_LINES).map((text) => ["", text])) : sample;
      about = own.length ? `your ${counted(own.length, "line")}` : `the sample's ${number(sample.length)} lines`;
      if (own.length > MOST_LINES) about = `the first ${number(MOST_LINES)} of ${about}`;
    };
    const rank = () => {
      const query = embed(form.query.value);
      const cosine = (vector) => vector.reduce((sum, value, column) => sum + value * query[column], 0);
      const scored = query.some(Boolean) ? lines.map((line) => ({ ...line, cosine: cosine(line.vector) })) : [];
      const best = scored.sort((first, second) => second.cosine - first.cosine).slice(0, SHOWN);
      const waiting = form.query.value.trim() ? "The model knows no token of this query." : `Type to search ${about}.`;
      page.querySelector(".tg-about").textContent = best.length ? `The nearest of ${about}, by cosine:` : waiting;
      page.querySelector(".tg-hits").replaceChildren(...best.map(hit));
    };
    form.lines.addEventListener("input", index);
    form.addEventListener("input", rank);
    index();
    rank();
    form.query.focus({ preventScroll: true });
  }

  tokengraftStart(page, "search", (data) => [data.tokenizer], show);
});
