import type { Quota, UsageReport } from "@berth/sdk";
import { berth } from "../api/client.ts";
import { EVERY, useLive } from "../api/queries.ts";
import { formatDuration, formatSize, money } from "../format.ts";
import { Meter, UsageCharts } from "../machines/charts.tsx";
import { Card, Facts, Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Line } from "../ui/text.tsx";

function ByMachine({ report }: { report: UsageReport }) {
  const columns: Column<UsageReport["items"][number]>[] = [
    { title: "Machine", cell: ({ name }) => <Line text={name} /> },
    { title: "CPU time", width: 100, right: true, cell: ({ cpuSeconds }) => formatDuration(cpuSeconds) },
    {
      title: "Memory",
      width: 110,
      right: true,
      cell: ({ memoryByteSeconds }) => `${(memoryByteSeconds / 2 ** 30 / 3600).toFixed(2)} GiB·h`,
    },
    { title: "Traffic", width: 100, right: true, minor: true, cell: ({ trafficBytes }) => formatSize(trafficBytes) },
    { title: "Cost", width: 100, right: true, cell: ({ cost }) => money(cost, report.currency) },
  ];
  const empty = <p className="note">Nothing has been used this month.</p>;
  return <Table rows={report.items} columns={columns} id={({ key }) => key} empty={empty} />;
}

function Limits({ quota: { limits, used, currency } }: { quota: Quota }) {
  function fact(name: keyof Quota["used"], format: (amount: number) => string = String) {
    const limit = limits[name];
    if (limit === null) return `${format(used[name])} used, no limit`;
    return <Meter used={used[name]} of={limit} text={`${format(used[name])} of ${format(limit)}`} />;
  }
  const facts = {
    Budget: fact("budget", (amount) => money(amount, currency)),
    Machines: fact("machines"),
    CPUs: fact("cpus"),
    Memory: fact("memory", formatSize),
    Stored: fact("stored", formatSize),
  };
  return <Facts facts={facts} />;
}

export function UsagePage() {
  const report = useLive(["usage", "report"], (call) => berth.usage.report(call), EVERY.while);
  const quota = useLive(["quota"], (call) => berth.usage.quota(call), EVERY.while);
  return (
    <Page title="Usage" about="What machines have used, at the prices that the operator sets with berth prices.">
      <UsageCharts />
      <div className="split">
        <Card title="This month">
          <Loaded query={report}>{(data) => <ByMachine report={data} />}</Loaded>
        </Card>
        <Card title="Quota">
          <Loaded query={quota}>{(data) => <Limits quota={data} />}</Loaded>
        </Card>
      </div>
    </Page>
  );
}
