// Columns of whole numbers, as src/formats/html/columns.cpp packs them.
//
// A column is its length and a text of 6-bit digits, the highest first. The text is a row of blocks
// of 128 numbers. A block has one digit for its form, nine for its least number, and then each
// number less that one, in as many digits as the form says. So equal numbers take no room at all.
// If the form has the bit HAS_STEPS, the numbers are the steps from one value to the next.

const DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
const DIGIT_OF_CODE = Uint8Array.from({ length: 128 }, (_, code) =>
  DIGITS.indexOf(String.fromCharCode(code)),
);
const BLOCK_SIZE = 128;
const DIGITS_OF_LEAST = 9;
/** It has been added to a block's least number. */
const BIAS = 2 ** 52;
const HAS_STEPS = 16;

/**
 * @param {Uint8Array} codes
 * @param {number} from
 * @param {number} count
 */
function readDigits(codes, from, count) {
  let number = 0;
  for (let at = from; at < from + count; at++) number = number * 64 + DIGIT_OF_CODE[codes[at]];
  return number;
}

/**
 * @param {[length: number, text: string]} column
 * @param {Int32ArrayConstructor | Float64ArrayConstructor} Kind
 */
export function unpackColumn([length, text], Kind) {
  const codes = new TextEncoder().encode(text);
  const values = new Kind(length);
  for (let row = 0, at = 0, value = 0; row < length;) {
    const form = readDigits(codes, at, 1);
    const least = readDigits(codes, at + 1, DIGITS_OF_LEAST) - BIAS;
    const width = form % HAS_STEPS;
    at += 1 + DIGITS_OF_LEAST;
    for (const end = Math.min(row + BLOCK_SIZE, length); row < end; row++, at += width) {
      const number = least + readDigits(codes, at, width);
      values[row] = value = form >= HAS_STEPS ? value + number : number;
    }
  }
  return values;
}

/**
 * The first row whose value is at least `value`, or the length if there is none.
 * @param {Float64Array | Int32Array} sorted
 * @param {number} value
 */
export function firstAtLeast(sorted, value) {
  let low = 0;
  for (let high = sorted.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
