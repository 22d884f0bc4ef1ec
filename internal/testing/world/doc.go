// Package world plays random histories through the real product, against things that the product
// does not own: a directory with a git repository, and a service with records and mail. A small
// model, which shares no code with the planner, says what those must hold. After each operation:
//
//   - the world is as the model says, or the operation was refused and nothing changed;
//   - no content is gone from both the world and the store, and none of a person's is overwritten unasked;
//   - the plan foretold the result, and the result names all that still stands.
//
// It has only tests. See docs/testing.md for how to play more histories.
package world
