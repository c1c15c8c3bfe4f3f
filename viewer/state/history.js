/**
 * @typedef {{top: number, scrollTo: (top: number) => void}} Scroller
 *
 * @typedef {object} Place What Back and a reload restore beside the address.
 * @property {number[]} cursor the path of the box or row that the keys move
 * @property {Record<string, number>} tops how far each part is scrolled
 */

/** Browsers refuse more than about 100 changes of the history in 10 s. */
const LEAST_PAUSE_MS = 150;

/** Keeps the state in the page's address, and the place in the entry of the browser's history. */
export class PageHistory {
  /** @type {Map<string, Scroller>} */
  scrollers = new Map();
  /** @type {number[]} */
  cursor = history.state?.cursor ?? [];
  #fragment = location.hash || "#";
  #timer = 0;
  #writtenAt = -Infinity;
  /** All that a key does while it is held down is one step. */
  #isKeyHeld = false;

  /** @param {() => void} onTravel shows the state that the address now has */
  constructor(onTravel) {
    addEventListener("popstate", () => {
      clearTimeout(this.#timer);
      this.#fragment = location.hash || "#";
      this.cursor = history.state?.cursor ?? [];
      onTravel();
      this.restoreScrolling();
    });
    addEventListener("scroll", () => this.replace(this.#fragment), { capture: true });
    for (const type of ["keydown", "keyup", "pointerdown"]) {
      addEventListener(
        type,
        (event) => (this.#isKeyHeld = "repeat" in event && Boolean(event.repeat)),
        { capture: true },
      );
    }
  }

  restoreScrolling() {
    for (const [name, top] of Object.entries(history.state?.tops ?? {})) {
      this.scrollers.get(name)?.scrollTo(top);
    }
  }

  /**
   * Makes a step that Back undoes. Call it while the page still shows the old state.
   * @param {string} fragment
   * @param {number[]} cursor the new one
   */
  push(fragment, cursor = this.cursor) {
    if (fragment === this.#fragment || this.#isKeyHeld) return;
    this.#write();
    history.pushState({ cursor }, "", (this.#fragment = fragment));
  }

  /** @param {string} fragment */
  replace(fragment) {
    this.#fragment = fragment;
    clearTimeout(this.#timer);
    const pause = this.#writtenAt + LEAST_PAUSE_MS - performance.now();
    if (pause <= 0) this.#write();
    else this.#timer = setTimeout(() => this.#write(), pause);
  }

  #write() {
    clearTimeout(this.#timer);
    this.#writtenAt = performance.now();
    const tops = Object.fromEntries([...this.scrollers].map(([name, { top }]) => [name, top]));
    /** @type {Place} */
    const place = { cursor: this.cursor, tops };
    history.replaceState(place, "", this.#fragment);
  }
}
