// What a search finds. Words that name a feature, such as "dropout" or "32 units", find only the cases that have it.
// Any other word may begin a word of a feature, a case's name, a target or a cause.

const LONGEST_TERM = 4; // in words

// "batch_first" is "batch first", and "2-layer" is "2 layers".
const spelling = (text) => text.replace(/_|(?<=\w)-(?=[a-z])/g, " ").replace(/(\d [a-z]+)s$/, "$1");
// "64 units" names a feature even where no case has that many.
const anyNumber = (term) => term.replace(/(?<![^ ])\d[\d.]*(?![^ ])/g, "#");
const TERMS = data.terms.map(spelling);
const KINDS_OF_TERM = new Set(TERMS.map(anyNumber));

function hasTerm(accepts) {
  const accepted = TERMS.map(accepts);
  return (own) => own.terms.some((term) => accepted[term]);
}

// A test of results that asks about each case only once.
function ofCase(test) {
  const passed = cases.map(test);
  return (result) => passed[result.case.index];
}

function mentions(word) {
  const start = (text) => new RegExp(`(?<![a-z0-9])${text.replace(/[^\w ]/g, "\\$&")}`, "i");
  const [typed, spelt] = [start(word), start(spelling(word))];
  const inTerms = hasTerm((term) => spelt.test(term));
  const inOptions = (own) => own.features.some(({ label }) => label.startsWith(`${word}: `)); // such as keras.unroll
  // The brackets of a name list what is off as well.
  const inCase = ofCase((own) => inTerms(own) || inOptions(own) || typed.test(own.name.split("[")[0]));
  const inColumn = new Set(columns.filter((column) => typed.test(`${column.name} ${data.titles[column.target]} ${column.named}`)));
  const inProblem = new Set(problems.filter(({ words }) => typed.test(words)));
  return (result) => inCase(result) || inColumn.has(result.column) || result.problems.some((each) => inProblem.has(each));
}

// The tests that a result must pass, one for each feature or word.
function searchFor(query) {
  const whole = query.trim();
  if (whole.includes("[")) return [ofCase(({ name }) => name.toLowerCase().includes(whole.toLowerCase()))]; // a pasted name
  const words = whole.toLowerCase().split(/[\s:=,"]+/).filter(Boolean);
  const tests = [];
  while (words.length > 0) {
    const phrase = (length) => spelling(words.slice(0, length).join(" "));
    let length = Math.min(LONGEST_TERM, words.length);
    while (length > 0 && !KINDS_OF_TERM.has(anyNumber(phrase(length)))) length--;
    const sought = phrase(length);
    tests.push(length > 0 ? ofCase(hasTerm((term) => term === sought)) : mentions(words[0]));
    words.splice(0, length || 1);
  }
  return tests;
}
