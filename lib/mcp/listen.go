package mcp

import (
	"slices"
	"strings"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A Subscription is what a subscriptions/listen request has been granted.
type Subscription struct {
	ID      rpc.ID
	Methods []string // the notifications that a list has changed
	URIs    []string // the resources whose updates it gets
}

// maxResources is how many a listen is granted. Its acknowledgement says which.
const maxResources = 10_000

// Grant returns as much of what a listen request asks for as a server with
// these capabilities can give.
func Grant(request *rpc.Message, capabilities string) Subscription {
	s := Subscription{ID: request.ID}
	wanted := raw.Get(request.Params, "notifications")
	for _, list := range []List{Tools, Prompts, Resources} {
		if raw.Get(wanted, list.Filter) == "true" && raw.Get(capabilities, list.Capability, "listChanged") == "true" {
			s.Methods = append(s.Methods, list.Changed)
		}
	}
	if raw.Get(capabilities, "resources", "subscribe") == "true" {
		for uri := range raw.Items(raw.Get(wanted, "resourceSubscriptions")) {
			s.URIs = append(s.URIs, raw.String(uri))
			if len(s.URIs) == maxResources {
				break
			}
		}
	}
	return s
}

// Filter returns s as the "notifications" member of a listen or its acknowledgement.
func (s Subscription) Filter() string {
	filter := "{}"
	for _, list := range Lists {
		if slices.Contains(s.Methods, list.Changed) {
			filter = raw.Set(filter, "true", list.Filter)
		}
	}
	if len(s.URIs) > 0 {
		filter = raw.Set(filter, raw.Marshal(s.URIs), "resourceSubscriptions")
	}
	return filter
}

// Acknowledge returns the notification that must come first on s.
func (s Subscription) Acknowledge() *rpc.Message {
	return s.Tag(rpc.NewNotification(Acknowledged, raw.Object("notifications", s.Filter())))
}

// Wants reports whether a notification is one that s was granted.
func (s Subscription) Wants(m *rpc.Message) bool {
	if m.Method == ResourceUpdated {
		updated := raw.String(m.Member("uri"))
		return slices.ContainsFunc(s.URIs, func(uri string) bool { return Covers(uri, updated) })
	}
	return slices.Contains(s.Methods, m.Method)
}

// Covers reports whether a subscription to uri gets the updates of another,
// which the protocol lets be a part of it, as a file is of its folder.
func Covers(uri, updated string) bool {
	rest, within := strings.CutPrefix(updated, uri)
	return within && (rest == "" || strings.HasSuffix(uri, "/") || strings.ContainsAny(rest[:1], "/?#"))
}

// Tag returns a notification as it is sent on s.
func (s Subscription) Tag(m *rpc.Message) *rpc.Message {
	return m.WithParams(raw.Set(m.Params, string(s.ID), "_meta", KeySubscription)).WithRelated(s.ID)
}

// SubscriptionOf returns the id of the listen that a notification is tagged for.
func SubscriptionOf(m *rpc.Message) rpc.ID {
	return rpc.ID(raw.Get(m.Params, "_meta", KeySubscription))
}

// EndListen returns the response with which a listen ends in good order.
func EndListen(request *rpc.Message) *rpc.Message {
	meta := raw.Object(KeySubscription, string(request.ID))
	return request.Reply(raw.Object("resultType", `"complete"`, "_meta", meta))
}
