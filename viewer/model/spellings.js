// Where a programmer and a demangler write the same name differently.

/**
 * The place of the first of some characters that is not within brackets, or else the text's length.
 * @param {string} text
 * @param {number} from
 * @param {string} stops
 */
function firstOutsideBrackets(text, from, stops) {
  for (let at = from, depth = 0; at < text.length; at++) {
    if (text[at] === ">" && text[at - 1] === "-") continue;
    if (depth === 0 && stops.includes(text[at])) return at;
    if ("<([".includes(text[at])) depth++;
    else if (">)]".includes(text[at])) depth--;
  }
  return text.length;
}

/**
 * Puts each qualifier behind its type: "const char*" becomes "char const*".
 * @param {string} text
 */
export function withQualifiersBehind(text) {
  const leading = [...text.matchAll(/(?<=^|[(<,] ?)((?:const|volatile)(?: volatile)?) +(?=\w)/g)];
  return leading.reduceRight((moved, { 0: whole, 1: qualifier, index }) => {
    const start = index + whole.length;
    const end = firstOutsideBrackets(moved, start, "&*,)>");
    return `${moved.slice(0, index)}${moved.slice(start, end)} ${qualifier}${moved.slice(end)}`;
  }, text);
}

/**
 * The paths by which Rust calls a method. Those of "<Vec<T> as Drop>::drop" are "Vec<T>::drop",
 * "Vec::drop" and "Drop::drop". Any other kind of name has none.
 * @param {string} name
 */
export function methodPaths(name) {
  const opening = /^<|::<impl /.exec(name);
  if (!opening) return [];
  const start = opening.index + opening[0].length;
  const end = firstOutsideBrackets(name, start, ">");
  if (!name.startsWith(">::", end)) return [];
  const inside = name.slice(start, end);
  const paths = [];
  for (let from = 0, until; from < inside.length; from = until + 1) {
    until = firstOutsideBrackets(inside, from, " ");
    const owner = inside.slice(from, until);
    if (/^(as|for|dyn|&mut|\+)$/.test(owner)) continue;
    paths.push(owner, owner.replace(/<.*/s, ""));
  }
  return [...new Set(paths)].map((owner) => owner + name.slice(end + 1));
}
