// What every page needs, and what the other scripts share.
window.tokengraft = (() => {
  const root = new URL("..", document.currentScript.src);
  const INVISIBLE = /[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;
  const ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

  // Children that are strings become text, never markup.
  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // Spells out the characters that show nothing, or that would reorder the text around them.
  const visible = (text) =>
    text.replace(INVISIBLE, (x) => ESCAPES[x] ?? `\\u${x.charCodeAt(0).toString(16).padStart(4, "0")}`);

  // Byte-level BPE writes each byte as a printable character.
  const BYTES = new Map();
  for (let byte = 0, shifted = 0x100; byte < 256; byte++) {
    const printable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    BYTES.set(String.fromCharCode(printable ? byte : shifted++), byte);
  }

  // The text of a byte-level token. What is not written in that notation is left as it is.
  function fromBytes(token) {
    if (![...token].every((x) => BYTES.has(x))) return token;
    const escaped = [...token].map((x) => `%${BYTES.get(x).toString(16).padStart(2, "0")}`).join("");
    const character = /%[cd].%[89ab].|%e.(?:%[89ab].){2}|%f.(?:%[89ab].){3}|%../g;
    return escaped.replace(character, (bytes) => {
      try {
        return decodeURIComponent(bytes);
      } catch {
        return bytes.toUpperCase().replace(/%(..)/g, "<0x$1>");
      }
    });
  }

  // The tokens that spell a text under byte fallback.
  const byteTokens = (text) =>
    Array.from(new TextEncoder().encode(text), (byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);

  // Not the `disabled` attribute, which would take the keyboard's focus from the button.
  const setDisabled = (button, disabled) => button.setAttribute("aria-disabled", disabled);
  const isDisabled = (button) => button.getAttribute("aria-disabled") === "true";

  const number = (value) => value.toLocaleString("en");
  const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

  const load = (name) =>
    new Promise((resolve, reject) => {
      const script = element("script", { src: new URL(`data/${name}.js`, root) });
      const fail = () => reject(new Error(`data/${name}.js is missing or damaged`));
      script.onload = () => (script.data ? resolve(script.data) : fail());
      script.onerror = fail;
      document.head.append(script);
    });

  // Only the browser knows where the site is published.
  function completeAddresses() {
    for (const text of document.querySelectorAll("#how-to-load-it pre .s2")) {
      const [, path] = text.textContent.match(/^"(downloads\/.+)"$/) ?? [];
      if (path) text.textContent = JSON.stringify(new URL(path, root));
    }
  }

  function closeDrawer(event) {
    if (event.target.closest?.("a[href]")) event.target.closest("dialog[open]")?.close();
  }

  // A search result that names no section opens at a section that matched too, or else at the words sought.
  function aimResult(event) {
    const link = event.target.closest?.("#search-results a[href]");
    if (!link || link.href.includes("#")) return;
    const section = [...document.querySelectorAll("#search-results a")].find((x) => x.href.startsWith(`${link.href}#`));
    const query = [...document.querySelectorAll("input[name=q]")].map((box) => box.value.trim()).find(Boolean) ?? "";
    link.href = section?.href ?? `${link.href}#:~:text=${encodeURIComponent(query).replaceAll("-", "%2D")}`;
  }

  // Sphinx would quote the theme's hidden list of contents, which comes first and repeats every heading.
  function excerptArticles() {
    if (typeof Search === "undefined") return;
    const summarize = Search.makeSearchSummary;
    Search.makeSearchSummary = (html, stems, anchor) => {
      const article = new DOMParser().parseFromString(html, "text/html").querySelector("article.bd-article");
      const query = new URLSearchParams(location.search).get("q")?.trim() ?? "";
      const sought = [...stems, ...query.split(/\s+/), query].filter(Boolean); // the last that occurs is quoted
      return summarize(article ? `<div role="main">${article.innerHTML}</div>` : html, sought, anchor);
    };
  }

  // Copying moves the focus to a text box that is then removed.
  const refocusCopy = (event) => event.target.closest?.(".copybtn")?.focus({ preventScroll: true });

  document.addEventListener("DOMContentLoaded", completeAddresses);
  document.addEventListener("DOMContentLoaded", excerptArticles);
  document.addEventListener("click", refocusCopy);
  document.addEventListener("click", closeDrawer);
  document.addEventListener("click", aimResult);
  return { element, visible, number, counted, load, fromBytes, byteTokens, isDisabled, setDisabled };
})();
