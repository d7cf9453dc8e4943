package remote

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"sync"
	"sync/atomic"
)

// cookieLimit is how many bytes of different cookies a jar takes before it is emptied.
const cookieLimit = 1 << 20

// cookies is a jar for one origin that costs nothing until a cookie is set.
type cookies struct {
	jar atomic.Pointer[cookiejar.Jar]

	mu    sync.Mutex
	sizes map[string]int // of each cookie that the jar has been given
	total int
}

// add leaves alone a Cookie header of the user's.
func (c *cookies) add(request *http.Request) {
	if jar := c.jar.Load(); jar != nil && request.Header["Cookie"] == nil {
		for _, cookie := range jar.Cookies(request.URL) {
			request.AddCookie(cookie)
		}
	}
}

func (c *cookies) keep(from *url.URL, response *http.Response) {
	if response.Header["Set-Cookie"] == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	jar, set := c.jar.Load(), response.Cookies()
	if jar == nil || c.total > cookieLimit {
		jar, _ = cookiejar.New(nil) // it cannot fail
		c.sizes, c.total = map[string]int{}, 0
	}
	for _, cookie := range set {
		key := cookie.Name + ";" + cookie.Domain + ";" + cookie.Path
		c.total, c.sizes[key] = c.total+len(cookie.Raw)-c.sizes[key], len(cookie.Raw)
	}
	jar.SetCookies(from, set)
	c.jar.Store(jar)
}
