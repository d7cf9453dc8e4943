// Fetch prints the body of a URL, as any Go program would get it.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	reply, err := http.Get(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(os.Stdout, reply.Body)
}
