// Draws each chart from the Vega-Lite specification beside it, in the page's theme and within the page's width.
(() => {
  const library = new URL("vega.js", document.currentScript.src);
  const NARROWEST_PLOT = 100; // below this a chart scrolls instead
  const views = new Map();

  const isDark = () => document.documentElement.dataset.theme === "dark";

  const inks = () => (isDark() ? ["#ced6dd", "#6b7480", "#333a44"] : ["#222832", "#8c8c8c", "#e4e6e9"]);

  // The chart's own colours have to suit any page. Here the page is known, and the deep blue can be lifted.
  function themed(json) {
    const spec = JSON.parse(isDark() ? json.replaceAll('"#0072B2"', '"#2A8FD4"') : json);
    if (spec.config?.text) spec.config.text.color = inks()[0];
    return spec;
  }

  function themeConfig() {
    const [ink, line, grid] = inks();
    const labels = { labelColor: ink, titleColor: ink };
    return {
      background: "transparent",
      title: { color: ink, subtitleColor: ink },
      axis: { ...labels, domainColor: line, tickColor: line, gridColor: grid },
      legend: labels,
      header: labels,
      rule: { color: ink },
    };
  }

  // Vega never breaks a line of text.
  function wrap(text, width, font) {
    const ruler = document.createElement("canvas").getContext("2d");
    ruler.font = font;
    const lines = [];
    for (const word of [text].flat().join(" ").split(" ")) {
      const longer = `${lines.at(-1)} ${word}`;
      if (lines.length && ruler.measureText(longer).width <= width) lines[lines.length - 1] = longer;
      else lines.push(word);
    }
    return lines;
  }

  // Every part of a chart, the whole included.
  function parts(spec) {
    const inner = [spec.spec, spec.layer, spec.vconcat, spec.hconcat, spec.concat].flat().filter(Boolean);
    return [spec, ...inner.flatMap(parts)];
  }

  const isPanel = (part) => part.mark || part.layer;
  const plotWidth = (spec) =>
    parts(spec).find((part) => typeof part.width === "number")?.width ?? spec.config?.view?.continuousWidth ?? 300;

  function wrapTitles(spec, room) {
    for (const part of parts(spec)) {
      if (typeof part.title === "string" || Array.isArray(part.title)) part.title = { text: part.title };
      if (part.title?.text) part.title.text = wrap(part.title.text, room - 20, "bold 14px sans-serif");
      if (part.title?.subtitle) part.title.subtitle = wrap(part.title.subtitle, room - 20, "12px sans-serif");
    }
  }

  // Stack what stood side by side.
  function stack(spec) {
    spec.config = { ...spec.config, legend: { ...spec.config?.legend, columns: 2 } };
    for (const part of parts(spec)) {
      if (part.hconcat) [part.vconcat, part.hconcat] = [part.hconcat, undefined];
      if (part.facet?.column) [part.facet, part.columns] = [part.facet.column, 1];
      if (part.columns) part.columns = 1;
      if (part.encoding?.facet) part.encoding.facet.columns = 1;
    }
  }

  function resize(spec, width) {
    for (const part of parts(spec).filter(isPanel)) {
      if (typeof part.width !== "object") part.width = width;
      for (const channel of [part.encoding?.x, part.encoding?.x?.axis]) {
        if (channel?.title) channel.title = wrap(channel.title, width + 40, "12px sans-serif");
      }
    }
  }

  async function embed(box, spec) {
    views.get(box)?.finalize();
    const target = box.querySelector(":scope > div") ?? box.appendChild(document.createElement("div"));
    const tooltip = { theme: isDark() ? "dark" : "light" };
    const options = { actions: false, renderer: "svg", config: themeConfig(), tooltip };
    views.set(box, await window.vegaEmbed(target, JSON.parse(JSON.stringify(spec)), options));
    return target.querySelector("svg").width.baseVal.value;
  }

  async function draw(box) {
    const spec = themed(box.querySelector("script").textContent);
    const room = box.clientWidth;
    if (!room) return;
    wrapTitles(spec, room);
    let excess = (await embed(box, spec)) - room;
    if (excess > 0 && room < 500) {
      stack(spec);
      excess = (await embed(box, spec)) - room;
    }
    for (let tries = 0; excess > 0 && tries < 3 && plotWidth(spec) > NARROWEST_PLOT; tries++) {
      const panels = spec.hconcat?.length ?? spec.columns ?? 1;
      resize(spec, Math.max(NARROWEST_PLOT, Math.floor(plotWidth(spec) - excess / panels - 2)));
      excess = (await embed(box, spec)) - room;
    }
  }

  function watch(boxes) {
    let queue = Promise.resolve();
    const redraw = (box) => {
      queue = queue.then(async () => {
        const state = `${isDark() ? "dark" : "light"} ${box.clientWidth}`;
        if (box.dataset.drawn === state) return;
        try {
          await draw(box);
          box.dataset.drawn = state;
        } catch (error) {
          box.querySelector(":scope > div").textContent = `This chart could not be drawn: ${error.message}`;
          console.error(error);
        }
      });
    };
    const resized = new ResizeObserver((entries) => entries.forEach((entry) => redraw(entry.target)));
    boxes.forEach((box) => resized.observe(box));
    new MutationObserver(() => boxes.forEach(redraw)).observe(document.documentElement, {
      attributeFilter: ["data-theme"],
    });
  }

  document.addEventListener("DOMContentLoaded", () => {
    const boxes = [...document.querySelectorAll(".tg-chart")];
    if (!boxes.length) return;
    const script = Object.assign(document.createElement("script"), { src: library, onload: () => watch(boxes) });
    document.head.append(script);
  });
})();
