import type { DesktopRequest } from "@berth/sdk";
import { Link } from "@tanstack/react-router";
import { berth } from "../api/client.ts";
import { Button } from "../ui/button.tsx";
import { MachineLink } from "../ui/links.tsx";
import { Ago, Line, Tag } from "../ui/text.tsx";

export function PersonWanted({ request }: { request: DesktopRequest }) {
  const { machineId, machineName, reason, createdAt } = request;
  return (
    <article className="card held">
      <header>
        <div className="two-lines">
          <h2 className="row top whole">
            <Tag tone="accent">Desktop</Tag> <Line text={reason} />
          </h2>
          <p className="muted row wrap tight">
            <MachineLink id={machineId} name={machineName} /> · <Ago time={createdAt} /> · An agent asks for a person.
          </p>
        </div>
        <div className="row">
          <Button needs="operate" run={() => berth.machines.ref(machineId).desktop.withdrawRequest()}>
            Dismiss
          </Button>
          <Link to="/machines/$machine/desktop" params={{ machine: machineId }} className="button primary">
            Open desktop
          </Link>
        </div>
      </header>
    </article>
  );
}
