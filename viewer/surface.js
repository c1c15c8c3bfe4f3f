import { showTooltip } from "./dom.js";

/** A canvas that covers only the visible part of a tall, scrolling picture. */
export class Surface {
  #paintedSize = "";
  /**
   * @param {HTMLElement} scroller
   * @param {() => void} paint
   */
  constructor(scroller, paint) {
    this.scroller = scroller;
    this.canvas = /** @type {HTMLCanvasElement} */ (scroller.querySelector("canvas"));
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.style = getComputedStyle(scroller);
    scroller.addEventListener("scroll", paint);
    scroller.addEventListener("pointerleave", (event) => showTooltip(event, []));
    new ResizeObserver(() => {
      if (this.#paintedSize !== this.#size) requestAnimationFrame(paint);
    }).observe(scroller);
  }

  get #size() {
    return `${this.width} ${this.scroller.clientHeight}`;
  }

  get width() {
    return this.scroller.clientWidth;
  }

  get top() {
    return this.scroller.scrollTop;
  }

  get bottom() {
    return this.top + this.scroller.clientHeight;
  }

  /** @param {number} height of the whole picture */
  resize(height) {
    /** @type {HTMLElement} */ (this.canvas.parentElement).style.height = `${height}px`;
    this.height = height;
  }

  /** Clears the canvas, and returns a context that has the picture's coordinates. */
  begin() {
    const { canvas, context, width } = this;
    this.#paintedSize = this.#size;
    const height = Math.min(this.scroller.clientHeight, this.height ?? 0);
    const pixels = {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    };
    if (canvas.width !== pixels.width || canvas.height !== pixels.height) {
      Object.assign(canvas, pixels);
      Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    }
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -this.top);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    return context;
  }

  /** @param {string} name of a variable of the style sheet */
  color(name) {
    return this.style.getPropertyValue(`--${name}`);
  }

  /**
   * Writes as much of a text as fits.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} available
   */
  write(text, x, y, available) {
    let shown = text.slice(0, available / 3);
    for (let width; (width = this.context.measureText(shown).width) > available;) {
      const length = Math.floor((shown.length * available) / width) - 1;
      if (length < 2) return;
      shown = `${text.slice(0, length)}\u2026`;
    }
    this.context.fillText(shown, x, y);
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const box = this.scroller.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top + this.top };
  }
}
