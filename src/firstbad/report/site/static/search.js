// The search box and its results.
"use strict";

const MOST_RESULTS = 6;
const LONGEST_SHARED_QUERY = 120; // A pasted traceback has private paths, so it stays out of the address.
const box = document.getElementById("query");
let searchIndex;

function drawResult({ title, kind, note, page, error }) {
  return element(
    "li",
    {},
    element("a", { href: page }, ...withCode(title)),
    " ",
    kind ? element("span", { class: "tag" }, kind) : "",
    element("small", {}, note),
    error ? element("code", {}, error) : "",
  );
}

async function results(query) {
  if (!query.trim()) return [];
  searchIndex ??= indexDocuments(await load("static/documents.js"));
  const { found, isGuess } = rank(searchIndex, query);
  const wayOn = [element("a", { href: "#check" }, "Check your versions"), ", or read ", element("a", { href: "#faults" }, "the list of faults"), "."];
  if (!found.length) return [element("p", {}, "No known fault matches. ", ...wayOn)];
  const list = element("ol", { class: "results" }, ...found.slice(0, isGuess ? 3 : MOST_RESULTS).map(drawResult));
  return isGuess ? [notice("No known error text is in this. These only share some words with it."), element("p", {}, ...wayOn), list] : [list];
}

box.addEventListener("input", () => {
  const isShareable = box.value.length <= LONGEST_SHARED_QUERY && !box.value.includes("\n");
  history.replaceState({ query: box.value }, "", addressWith({ q: isShareable ? box.value : "" }, "search"));
  redraw();
});

watch(
  () => history.state?.query ?? parameters().get("q") ?? "",
  async (query) => {
    if (box.value !== query) box.value = query;
    const drawn = await results(query).catch((error) => [notice(error.message)]);
    if (box.value === query) document.getElementById("found").replaceChildren(...drawn);
  },
);
