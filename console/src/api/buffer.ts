// The SDK decodes with Node's Buffer. The build puts this one in its place.
export { Buffer } from "buffer";
