// Package memory lets a library say that it has made much garbage. What to do
// about that is the program's choice: package app returns the memory to the
// system, and a program that embeds the library is left alone.
package memory

// Spent is called after work that leaves megabytes of garbage. A program may
// replace it, before it starts any goroutine. It must return at once.
var Spent = func() {}
