/** Fields of its own over inherited methods, so that printing, spreading or comparing a handle shows its data alone. */
export function handle<Fields extends object, Methods extends object>(fields: Fields, methods: Methods) {
  return Object.assign(Object.create(methods), fields) as Fields & Methods;
}
