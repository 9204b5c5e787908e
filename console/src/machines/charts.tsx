import type { Amounts, UsageSeries } from "@berth/sdk";
import { useState } from "react";
import { berth } from "../api/client.ts";
import { EVERY, useLive, useLiveUsage } from "../api/queries.ts";
import { cores, formatSize, money } from "../format.ts";
import { Chart } from "../ui/chart.tsx";
import { Choice } from "../ui/fields.tsx";
import { Loaded } from "../ui/states.tsx";

const STEPS = { "1h": "1m", "24h": "1h", "7d": "3h", "30d": "1d" };
type Span = keyof typeof STEPS;

/** The first and the last step are cut short by the period, so each is divided by the time that it really covers. */
function rates({ points, step, since, until }: UsageSeries, measure: keyof Amounts) {
  return points.flatMap((point) => {
    const time = Date.parse(point.time);
    const seconds = (Math.min(time + step * 1000, Date.parse(until)) - Math.max(time, Date.parse(since))) / 1000;
    // Machines are read every ten seconds, so the newest moments would look idle.
    return seconds < 45 ? [] : { time, value: point[measure] / seconds };
  });
}

/** Of one machine, or of the project. */
export function UsageCharts({ machine }: { machine?: string }) {
  const [since, setSince] = useState<Span>("1h");
  const series = useLive(
    ["usage", "series", machine, since],
    (call) => berth.usage.series({ machine, since, step: STEPS[since], ...call }),
    EVERY.while,
  );
  const live = useLiveUsage().data?.machines.filter(({ id }) => !machine || id === machine);
  const now = (measure: "cores" | "memory", format: (value: number) => string) =>
    live ? format(live.reduce((sum, each) => sum + each[measure], 0)) : "…";

  function charts(data: UsageSeries) {
    const cost = (amount: number) => money(amount, data.currency);
    const total = data.points.reduce((sum, point) => sum + point.cost, 0);
    return (
      <>
        <Chart
          title="CPU"
          headline={[now("cores", cores), "cores now"]}
          points={rates(data, "cpuSeconds")}
          format={cores}
          least={0.1}
        />
        <Chart
          title="Memory"
          headline={[now("memory", formatSize), "now"]}
          points={rates(data, "memoryByteSeconds")}
          format={formatSize}
          least={2 ** 26}
          binary
        />
        <Chart
          title="Cost"
          headline={[cost(total), `in the last ${since}`]}
          points={data.points.map(({ time, cost: value }) => ({ time: Date.parse(time), value }))}
          format={cost}
          least={0.0002}
          bars
        />
      </>
    );
  }

  return (
    <section>
      <div className="row between heading">
        <h2>{machine ? "Usage" : "All machines"}</h2>
        <Choice label="Period" options={Object.keys(STEPS) as Span[]} value={since} onChange={setSince} />
      </div>
      <div className="charts">
        <Loaded query={series}>{charts}</Loaded>
      </div>
    </section>
  );
}

export function Meter({ used, of, text }: { used: number; of: number; text: string }) {
  return (
    <span className="meter">
      <span>{text}</span>
      <i>
        <i className={used > 0.9 * of ? "warn" : "accent"} style={{ width: `${Math.min(100, (100 * used) / of)}%` }} />
      </i>
    </span>
  );
}
