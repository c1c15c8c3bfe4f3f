import { methodPaths, withQualifiersBehind } from "./spellings.js";
/** @import {Functions} from "../data/data.js" */

/**
 * @typedef {object} Found
 * @property {Uint8Array} [matches] for each function, whether it is found; none without a search
 * @property {string} [note] why there is no answer, or none yet
 */

const REGEX_TIME_LIMIT_MS = 10000;

/**
 * Case counts only if the search has a capital. That of an escape, as in \S, is none.
 * @param {string} text
 */
function flagsFor(text) {
  return /\p{Lu}/u.test(text.replace(/\\./g, "")) ? "" : "i";
}

/**
 * A pattern for the text itself, which cannot backtrack. Blanks count only between words.
 * @param {string} text
 */
function literalSource(text) {
  const tokens = text.match(/[\p{L}\p{N}_]+(\s+(?=[\p{L}\p{N}_]))?|\S/gu) ?? [];
  const escaped = tokens.map((token) =>
    token.replace(/[\\^$.*+?()[\]{}|]/, "\\$&").replace(/\s+/, " "),
  );
  // "operator+" does not mean "operator++" or "operator+=".
  const isOperator = /operator\s*[-+*/%^&|!=<>]+$/i.test(text);
  const ending = isOperator ? "(?![-+*&|=>]|<[<(= ]|<$)" : "";
  return escaped.join(" ?") + ending;
}

/** @param {string} text */
function literalPattern(text) {
  const texts = new Set([text, withQualifiersBehind(text)]);
  return new RegExp([...texts].map(literalSource).join("|"), flagsFor(text));
}

/**
 * For each function, all the spellings of its name.
 * @param {Functions} functions
 */
function spellingsOf({ name, short, typed, bare }) {
  return name.map((full, func) =>
    [short[func], bare[func], typed[func], full, ...methodPaths(full)].filter(Boolean),
  );
}

/**
 * The worker runs this too, so it may use nothing else of the page.
 * @param {RegExp} pattern
 * @param {string[][]} spellings by function
 */
function matchNames(pattern, spellings) {
  return Uint8Array.from(spellings, (names) => Number(names.some((name) => pattern.test(name))));
}

/** Finds functions by any spelling of their names. */
export class Search {
  /** @type {Found} */
  #found = {};
  #asked = "";
  /** @type {(() => void) | undefined} Stops the worker, if there is one. */
  #cancel;
  /** @type {string[][] | undefined} */
  #spellings;

  /**
   * @param {Functions} functions
   * @param {() => void} onAnswer called when a regex has been answered
   */
  constructor(functions, onAnswer) {
    this.functions = functions;
    this.onAnswer = onAnswer;
  }

  get spellings() {
    return (this.#spellings ??= spellingsOf(this.functions));
  }

  /**
   * @param {string} search
   * @param {boolean} isRegex
   */
  find(search, isRegex) {
    const text = search.trim();
    const asked = `${isRegex} ${text}`;
    if (asked === this.#asked) return this.#found;
    this.#asked = asked;
    this.#cancel?.();
    try {
      if (text === "") this.#found = {};
      else if (isRegex) this.#found = this.#startWorker(text);
      else this.#found = { matches: matchNames(literalPattern(text), this.spellings) };
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      this.#found = { note: `This is no pattern: ${error.message.replace(/^.*: /s, "")}` };
    }
    return this.#found;
  }

  /**
   * A regex can take hours, and only a worker can be stopped.
   * @param {string} text
   * @returns {Found}
   */
  #startWorker(text) {
    // A leading ".*" finds nothing more, and multiplies the time by the length of each name.
    const pattern = new RegExp(text.replace(/^\.\*(?![?*+{])/, ""), flagsFor(text));
    const script = `onmessage = ({ data }) => postMessage((${matchNames})(...data));`;
    const address = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
    const worker = new Worker(address);
    /** @type {(found: Found) => void} */
    const answer = (found) => {
      this.#cancel?.();
      this.#found = found;
      this.onAnswer();
    };
    const giveUp = () => answer({ note: "This regex takes too long." });
    const timer = setTimeout(giveUp, REGEX_TIME_LIMIT_MS);
    this.#cancel = () => {
      worker.onmessage = worker.onerror = null;
      worker.terminate();
      clearTimeout(timer);
      URL.revokeObjectURL(address);
    };
    worker.onmessage = ({ data }) => answer({ matches: data });
    worker.onerror = () => answer({ note: "The browser could not run this regex." });
    worker.postMessage([pattern, this.spellings]);
    return { note: "Searching\u2026" };
  }
}
