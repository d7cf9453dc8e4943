// Package container is the end that runs a server in a container, and sees to
// it that the container goes away with the conversation.
package container
