import { Link } from "@tanstack/react-router";
import { printable } from "../format.ts";

export function MachineLink({ id, name, opens }: { id: string; name: string; opens?: boolean }) {
  return (
    <Link to="/machines/$machine" params={{ machine: id }} className={opens ? "opens clip" : "link clip"}>
      {printable(name)}
    </Link>
  );
}
