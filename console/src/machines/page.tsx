import type { Machine } from "@berth/sdk";
import { useQuery } from "@tanstack/react-query";
import { Link, Outlet, useParams } from "@tanstack/react-router";
import { berth } from "../api/client.ts";
import { EVERY, useCan } from "../api/queries.ts";
import { capital } from "../format.ts";
import { MACHINE_TABS } from "../shell/sections.ts";
import { Button } from "../ui/button.tsx";
import { Menu } from "../ui/menu.tsx";
import { useTitle } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Line, State, Tag } from "../ui/text.tsx";
import { actionsOn } from "./actions.tsx";
import { CurrentMachine } from "./current.ts";

const AS_BUTTONS = 2;

function Frame({ machine }: { machine: Machine }) {
  const actions = useCan("operate") ? actionsOn(machine) : [];
  useTitle(machine.name);
  return (
    <CurrentMachine value={machine}>
      <header className="page-head tabbed">
        <div className="row roomy">
          <Link to="/machines" className="crumb">
            Machines
          </Link>
          <h1 className="clip">{machine.name}</h1>
          <State state={machine.state} />
          {machine.speculative && <Tag tone="warn">speculative</Tag>}
          {machine.reason && (
            <span className={machine.state === "failed" ? "bad clip" : "muted clip"}>
              <Line text={capital(machine.reason)} />
            </span>
          )}
        </div>
        <div className="row">
          {actions.slice(0, AS_BUTTONS).map(({ label, icon, run }) => (
            <Button key={label} icon={icon} run={run}>
              {label}
            </Button>
          ))}
          <Menu label="More actions" actions={actions.slice(AS_BUTTONS)} />
        </div>
      </header>
      <nav className="tabs" aria-label="Views of this machine">
        {MACHINE_TABS.map(({ to, label }) => (
          <Link key={to} from="/machines/$machine" to={to} activeOptions={{ exact: true, includeSearch: false }}>
            {label}
          </Link>
        ))}
      </nav>
      <div className="page">
        <Outlet />
      </div>
    </CurrentMachine>
  );
}

export function MachinePage() {
  const { machine: reference } = useParams({ from: "/machines/$machine" });
  const query = useQuery({
    queryKey: ["machine", reference],
    queryFn: ({ signal }) => berth.machines.get(reference, { signal }),
    refetchInterval: EVERY.moment,
    // Going by a state from an earlier visit, a tab would wake a machine that has fallen asleep since.
    gcTime: 0,
  });
  return <Loaded query={query}>{(machine) => <Frame key={machine.id} machine={machine} />}</Loaded>;
}
