// The vocabulary page. Each search scans every token, and only one page of rows is ever drawn.
document.addEventListener("DOMContentLoaded", async () => {
  const page = document.getElementById("tg-vocabulary");
  if (!page) return;
  const ROWS = 50;
  const FILTERS = ["language", "script", "stage"];
  const { element, visible, number, counted, load, fromBytes, byteTokens, isDisabled, setDisabled } = window.tokengraft;
  const [status, form, table] = [".tg-status", "form", ".tg-scroll"].map((x) => page.querySelector(x));
  const buttons = [...page.querySelectorAll("[data-step]")];

  status.textContent = "Loading…";
  const data = await load("vocabulary").catch((error) => {
    status.className = "tg-status tg-warning";
    status.textContent = `The vocabulary could not be loaded (${error.message}).`;
  });
  if (!data) return;

  // Decomposed, so that typed text finds a token whichever form the normalizer keeps.
  const fold = (text) => text.toLowerCase().normalize("NFD").replaceAll(" ", "▁").replaceAll("ς", "σ");
  const keys = data.text.map(fold);
  const byId = [...keys.keys()];
  const orders = { id: byId, uses: [...byId].sort((a, b) => data.uses[b] - data.uses[a]) };
  const nameOf = (column, row) => data[column].names[data[column].codes[row]]?.replaceAll("_", " ");
  let [found, first] = [[], 0];

  const ESCAPED = /\\[nrt]|\\u[\da-f]{4}/g;
  const normalized = (text) => Array.from(text.normalize("NFC"), (x) => data.replacements[x] ?? x).join("");

  // The ways in which a token might spell what was typed.
  function spellings(typed) {
    const text = typed.replace(ESCAPED, (escape) => JSON.parse(`"${escape}"`));
    const forms = [typed, text, normalized(text), byteTokens(text).join("")];
    if (data.byteLevel) forms.push(fromBytes(typed));
    return [...new Set(forms.filter(Boolean).map(fold))];
  }

  // The tokens that are the text or have the id come before those that only hold the text.
  function matches(rows, typed) {
    if (!typed) return rows;
    const forms = spellings(typed);
    const whole = new Set([...forms, ...forms.map((form) => `▁${form}`)]);
    const id = /^\s*\d+([,.\s]\d{3})*\s*$/.test(typed) ? Number(typed.replace(/\D/g, "")) : -1;
    const [exact, partial] = [[], []];
    for (const row of rows) {
      if (data.id[row] === id || whole.has(keys[row])) exact.push(row);
      else if (forms.some((form) => keys[row].includes(form))) partial.push(row);
    }
    return exact.concat(partial);
  }

  function search() {
    const chosen = FILTERS.filter((x) => form[x].value).map((x) => [data[x].codes, Number(form[x].value)]);
    const rows = orders[form.order.value].filter((row) => chosen.every(([codes, code]) => codes[row] === code));
    found = matches(rows, form.query.value);
    // This tokenizer may have no spaces in its tokens, or mark the edges of a word in another way.
    const bare = form.query.value.replace(/^(##|[\s▁]+)|[\s▁]+$/g, "");
    if (!found.length && bare) found = matches(rows, bare);
  }

  function line(row) {
    const cell = (className, content) => element("td", { className }, content);
    const token = element("bdi", { className: `tg-${nameOf("stage", row)}` }, visible(data.text[row]));
    return element(
      "tr",
      {},
      cell("tg-number", data.id[row]),
      cell("tg-token", token),
      cell("", nameOf("language", row) ?? "–"),
      cell("tg-number", number(data.uses[row])),
      cell("", nameOf("script", row)),
      cell("", nameOf("stage", row)),
    );
  }

  function draw() {
    const rows = found.slice(first, first + ROWS);
    const paged = found.length > ROWS;
    const range = paged ? `${number(first + 1)} to ${number(first + rows.length)} of ` : "";
    status.textContent = found.length ? range + counted(found.length, "token") : "No token matches.";
    table.querySelector("tbody").replaceChildren(...rows.map(line));
    table.hidden = !found.length;
    for (const button of buttons) {
      const next = first + ROWS * button.dataset.step;
      button.hidden = !paged;
      setDisabled(button, next < 0 || next >= found.length);
    }
    // For Back and Reload. The browser's own memory of a form does not reach options that a script adds.
    history.replaceState({ fields: [...new FormData(form)], first }, "");
  }

  for (const column of FILTERS) {
    const { codes, names } = data[column];
    const counts = new Map();
    for (const code of codes) counts.set(code, (counts.get(code) ?? 0) + 1);
    const label = (code) => `${names[code]?.replaceAll("_", " ") ?? "Shared or unused"}: ${number(counts.get(code))}`;
    const sorted = [...counts.keys()].sort((a, b) => (a < 0) - (b < 0) || label(a).localeCompare(label(b), "en"));
    form[column].append(...sorted.map((code) => new Option(label(code), code)));
  }
  for (const button of buttons) {
    button.addEventListener("click", () => {
      if (isDisabled(button)) return;
      first += ROWS * button.dataset.step;
      draw();
      if (table.getBoundingClientRect().top < 0) table.scrollIntoView({ behavior: "instant" });
    });
  }
  form.addEventListener("input", () => {
    first = 0;
    search();
    draw();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const [name, value] of history.state?.fields ?? []) form[name].value = value;
  first = history.state?.first ?? 0;
  form.hidden = false;
  search();
  draw();
});
