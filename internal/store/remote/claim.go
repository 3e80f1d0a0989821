package remote

import (
	"context"
	"sync"
)

// claims maps each claimed URL to a channel that its release closes.
var claims sync.Map

// Claim waits until nothing else in this process holds a URL. Where a store
// cannot write on the condition that a name is free, a writer holds the name
// from its last look to its write.
func Claim(ctx context.Context, url string) (release func(), err error) {
	released := make(chan struct{})
	for {
		holder, isHeld := claims.LoadOrStore(url, released)
		if !isHeld {
			return func() {
				claims.Delete(url)
				close(released)
			}, nil
		}
		select {
		case <-holder.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
