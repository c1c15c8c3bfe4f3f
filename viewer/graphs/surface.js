import { hideTooltip } from "../parts/dom.js";

/** A canvas that covers only the visible part of a tall, scrolling picture. */
export class Surface {
  #paintedSize = "";
  #paintedTop = 0;
  #height = 0;
  #paint;

  /**
   * @param {HTMLElement} scroller
   * @param {() => void} paint
   */
  constructor(scroller, paint) {
    this.scroller = scroller;
    this.#paint = () => scroller.hidden || paint();
    this.canvas = /** @type {HTMLCanvasElement} */ (scroller.querySelector("canvas"));
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.style = getComputedStyle(scroller);
    scroller.addEventListener("scroll", () => {
      if (this.top === this.#paintedTop) return;
      hideTooltip();
      this.#paint();
    });
    scroller.addEventListener("pointerleave", hideTooltip);
    new ResizeObserver(() => {
      if (this.#paintedSize !== this.#size) requestAnimationFrame(this.#paint);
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
    this.#height = height;
  }

  /**
   * A picture may grow as it is scrolled, so this makes room first.
   * @param {number} top
   */
  moveTo(top) {
    this.resize(Math.max(this.#height, top + this.scroller.clientHeight));
    this.scroller.scrollTop = top;
  }

  /** @param {number} top */
  scrollTo(top) {
    this.moveTo(top);
    this.#paint();
  }

  /**
   * Scrolls as little as brings a band of the picture into sight.
   * @param {number} from
   * @param {number} until
   */
  reveal(from, until) {
    this.moveTo(
      Math.max(Math.min(Math.max(this.top, until - this.scroller.clientHeight), from), 0),
    );
  }

  /** Clears the canvas, and returns a context that has the picture's coordinates. */
  begin() {
    const { canvas, context, width } = this;
    this.#paintedSize = this.#size;
    const height = Math.min(this.scroller.clientHeight, this.#height);
    const pixels = {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    };
    if (canvas.width !== pixels.width || canvas.height !== pixels.height) {
      Object.assign(canvas, pixels);
      Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    }
    this.#paintedTop = this.top;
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
   * Chooses what to fill and write with.
   * @param {string} name of a colour
   * @param {number} alpha
   */
  use(name, alpha = 1) {
    this.context.fillStyle = this.color(name);
    this.context.globalAlpha = alpha;
    return this.context;
  }

  /**
   * Writes as much of a text as fits.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} available
   */
  write(text, x, y, available) {
    let shown = text.slice(0, Math.max(available / 3, 0));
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
