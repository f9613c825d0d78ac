// One row of events as a line of the screen's pixels. The fuller a pixel is, the stronger its colour, so that
// short events neither vanish nor flicker as the view moves.

const LEAST_STRENGTH = 0.4;
const LEAST_SHARE = 1e-6;

/** As a little-endian word of ImageData. */
export const pixelOf = (hex: string, alpha = 1) =>
  Number.parseInt(hex.slice(5, 7) + hex.slice(3, 5) + hex.slice(1, 3), 16) | (Math.round(alpha * 255) << 24);

export class Strip {
  private pixels: Uint32Array = new Uint32Array();
  private readonly filled: Float32Array;
  private readonly largest: Float32Array;

  constructor(readonly width: number) {
    this.filled = new Float32Array(width);
    this.largest = new Float32Array(width);
  }

  begin(pixels: Uint32Array) {
    this.pixels = pixels.fill(0);
    this.filled.fill(0);
    this.largest.fill(0);
  }

  /** Covers whole pixels, over what was there. */
  cover(pixel: number, left: number, right: number) {
    if (right <= 0) return;
    const first = Math.max(left, 0);
    this.pixels.fill(pixel, first, right);
    this.filled.fill(0, first, right);
    this.largest.fill(Infinity, first, right);
  }

  /** A pixel takes the colour of what has the largest share of it. */
  add(pixel: number, left: number, right: number, density: number) {
    const { pixels, filled, largest } = this;
    const end = Math.min(right, this.width);
    for (let x = Math.max(Math.floor(left), 0); x < end; x++) {
      if (largest[x] === Infinity) continue;
      const share = Math.max((Math.min(x + 1, right) - Math.max(x, left)) * density, LEAST_SHARE);
      filled[x] += share;
      if (share <= largest[x]) continue;
      largest[x] = share;
      pixels[x] = pixel;
    }
  }

  end() {
    const { pixels, filled } = this;
    for (let x = 0; x < this.width; x++) {
      if (filled[x] === 0 || filled[x] >= 1) continue;
      const strength = LEAST_STRENGTH + (1 - LEAST_STRENGTH) * filled[x];
      pixels[x] = (pixels[x] & 0xffffff) | (((pixels[x] >>> 24) * strength) << 24);
    }
  }
}
