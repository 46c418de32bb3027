// Ranks the documents of search.py for a query, which may be one word or a whole traceback.
"use strict";

const FIELD_WEIGHTS = [6, 4, 2, 1];
const PHRASE_WEIGHT = 12;
const SHORTEST_PHRASE = 4; // words, unless that is all of the error text or of the query
const LONGEST_QUERY = 20000; // characters; a traceback has its error at the end
const MOST_TYPED_WORDS = 12; // A longer query was pasted.
const MOST_LOOSE_WORDS = 2;
const CUTOFF = 0.3; // of the best score
const COMMON = new Set("a an and are as at be by do doe for from i in is it my no not of on or the to when with".split(" "));

// Numbers differ from one machine to the next, so they are no part of an error's text.
const wordsOf = (text) => (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).filter((word) => !/^(\d+|0x\w+)$/.test(word));
const stem = (word) => (word.length > 3 ? word.replace(/(ing|ed|es|e|s)$/, "") : word);
const termsOf = (text) => wordsOf(text).map(stem).filter((term) => !COMMON.has(term));
const spaced = (words) => ` ${words.join(" ")} `;

function indexDocuments(documents) {
  const counts = new Map();
  const entries = documents.map((document) => {
    const weights = new Map();
    document.fields.forEach((text, field) => {
      // DepthwiseConv2D is also found by Conv2D.
      const parts = text.replace(/([a-z])([A-Z])/g, "$1 $2");
      for (const term of new Set(termsOf(`${text} ${parts}`))) weights.set(term, (weights.get(term) ?? 0) + FIELD_WEIGHTS[field]);
    });
    for (const term of weights.keys()) counts.set(term, (counts.get(term) ?? 0) + 1);
    return { document, weights, errors: document.errors.map((text) => ({ text, words: wordsOf(text) })) };
  });
  return { entries, counts, rarity: (term) => Math.log(1 + entries.length / (counts.get(term) ?? 1)) };
}

// The longest run of an error's words that the query has too.
function sharedRun(words, query) {
  let best = [];
  for (let start = 0; start + best.length < words.length; start++) {
    let end = start + best.length + 1;
    while (end <= words.length && query.includes(spaced(words.slice(start, end)))) best = words.slice(start, end++);
  }
  return best;
}

function bestPhrase({ errors }, words, query, rarity) {
  const matches = errors.map((error) => {
    const run = sharedRun(error.words, query);
    const isWhole = run.length === error.words.length || (run.length > 1 && run.length === words.length);
    const isMost = run.length >= SHORTEST_PHRASE && run.length >= error.words.length / 3;
    const rarities = isWhole || isMost ? termsOf(run.join(" ")).map(rarity) : [];
    // The square root keeps a long message from drowning a short one that is just as telling.
    return { error: error.text, score: PHRASE_WEIGHT * Math.sqrt(rarities.reduce((a, b) => a + b, 0)) };
  });
  return matches.filter(({ score }) => score).sort((a, b) => b.score - a.score)[0];
}

function rank({ entries, counts, rarity }, text) {
  const words = wordsOf(text.slice(-LONGEST_QUERY));
  const query = spaced(words);
  const terms = [...new Set(termsOf(query))];
  const isPasted = words.length > MOST_TYPED_WORDS;
  // A typed word may be only the start of one, as "conv" is.
  const completions = (term) => (isPasted || term.length < 3 ? [] : [...counts.keys()].filter((t) => t.startsWith(term)));
  const forms = terms.map((term) => [[term, 1], ...completions(term).map((other) => [other, 0.5])]);

  const scored = entries.map((entry) => {
    const scores = forms.map((each) => Math.max(...each.map(([t, share]) => share * (entry.weights.get(t) ?? 0) * rarity(t))));
    const coverage = scores.filter(Boolean).length / (terms.length || 1);
    const byWords = scores.reduce((a, b) => a + b, 0) * (isPasted ? 1 / Math.sqrt(terms.length || 1) : coverage);
    const phrase = bestPhrase(entry, words, query, rarity);
    return { ...entry.document, error: phrase?.error, coverage, score: byWords + (phrase?.score ?? 0) };
  });
  // Any traceback shares words with every fault, so those count only if no error text is in it.
  const byError = scored.filter(({ error }) => error);
  const found = isPasted && byError.length ? byError : scored.filter(({ score }) => score);
  found.sort((a, b) => b.score - a.score);
  // Several words are most likely an error's text. Sharing a few of them shows nothing.
  const isWeak = terms.length > 1 && found[0]?.coverage < 1 && words.length > MOST_LOOSE_WORDS;
  return { isGuess: (isPasted || isWeak) && !byError.length, found: found.filter(({ score }) => score >= CUTOFF * found[0].score) };
}
