import { type KeyboardEvent, type PointerEvent, useState } from "react";
import { clock, day } from "../format.ts";

interface ChartProps {
  title: string;
  /** The figure on top, and what it is, while no point is picked. */
  headline: [figure: string, caption: string];
  points: { time: number; value: number }[];
  format: (value: number) => string;
  /** The axis goes at least this high, so that noise stays flat. */
  least: number;
  /** The axis ends at a power of two. */
  binary?: boolean;
  bars?: boolean;
}

const DAY_MS = 86_400_000;

function roundUp(value: number, binary?: boolean): number {
  if (binary) return 2 ** Math.ceil(Math.log2(value));
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6].find((step) => step * power >= value) ?? 10);
}

/** The pointer, or the arrow keys, pick a point. */
export function Chart({ title, headline, points, format, least, binary, bars }: ChartProps) {
  const [at, pick] = useState<number>();
  const top = roundUp(Math.max(least, ...points.map(({ value }) => value)), binary);
  const last = points.length - 1;
  const x = (index: number) => (bars ? (index + 0.5) / points.length : index / Math.max(1, last)) * 100;
  const y = (value: number) => 100 - (value / top) * 100;
  const line = points.map(({ value }, index) => `${x(index)},${y(value)}`).join(" ");
  const spansDays = (points[last]?.time ?? 0) - (points[0]?.time ?? 0) > 2 * DAY_MS;
  const ticks = [0, last >> 1, last].map((index) => points[index]?.time);
  const picked = at === undefined ? undefined : points[at];
  const [figure, caption] = picked
    ? [format(picked.value), `${day(picked.time)}, ${clock(picked.time, "short")}`]
    : headline;

  const pickNear = (index: number) => pick(Math.max(0, Math.min(last, Math.round(index))));
  function point({ currentTarget, clientX }: PointerEvent) {
    const { left, width } = currentTarget.getBoundingClientRect();
    pickNear(((clientX - left) / width) * last);
  }
  function step({ key }: KeyboardEvent) {
    if (key === "ArrowLeft" || key === "ArrowRight") pickNear((at ?? last + 1) + (key === "ArrowLeft" ? -1 : 1));
  }

  return (
    <figure className="card chart">
      <figcaption>
        <span className="muted">{title}</span>
        <p>
          <b>{figure}</b> <span className="muted">{caption}</span>
        </p>
      </figcaption>
      <div className="values">
        <span>{format(top)}</span>
        <span>{format(top / 2)}</span>
        <span>0</span>
      </div>
      <div
        className="plot"
        role="img"
        aria-label={`${title} over time`}
        tabIndex={0}
        onPointerMove={point}
        onKeyDown={step}
        onPointerLeave={() => pick(undefined)}
        onBlur={() => pick(undefined)}
      >
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <path className="grid" d="M0 0H100M0 50H100M0 100H100" />
          {bars ? (
            points.map(({ time, value }, index) => (
              <rect key={time} x={x(index - 0.35)} width={70 / points.length} y={y(value)} height={100 - y(value)} />
            ))
          ) : (
            <>
              <polygon points={`0,100 ${line} 100,100`} />
              <polyline points={line} />
            </>
          )}
          {at !== undefined && <path className="picked" d={`M${x(at)} 0V100`} />}
        </svg>
      </div>
      <div className="times">
        {ticks.map((time, index) => time && <span key={index}>{spansDays ? day(time) : clock(time, "short")}</span>)}
      </div>
    </figure>
  );
}
