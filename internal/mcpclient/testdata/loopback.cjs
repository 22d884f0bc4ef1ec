// Preloaded into programs that would listen on every interface. Each gets a free port on
// loopback instead, which is printed.
const net = require("net");

net.Server.prototype.listen = function (...args) {
  this.once("listening", () => console.log(`loopback port ${this.address().port}`));
  // A host's name would be looked up first, and callers read the address at once.
  this._listen2("127.0.0.1", 0, 4, 511);
  const done = args.find((arg) => typeof arg === "function");
  return done ? this.once("listening", done) : this;
};
