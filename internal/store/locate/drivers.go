package locate

import (
	"context"
	"fmt"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// Driver returns the store at an address, without connecting to it.
type Driver func(ctx context.Context, address remote.Address) (store.Store, error)

var (
	driversLock sync.RWMutex
	drivers     = map[string]Driver{} // by scheme
)

// Register lets Parse take the URLs of some schemes. A program registers the
// drivers that it wants, and so links no others. The local disk is always there.
func Register(driver Driver, schemes ...string) {
	driversLock.Lock()
	defer driversLock.Unlock()
	for _, scheme := range schemes {
		drivers[scheme] = driver
	}
}

func driverFor(scheme string) (Driver, error) {
	driversLock.RLock()
	defer driversLock.RUnlock()
	driver, found := drivers[scheme]
	if !found {
		return nil, fmt.Errorf("this program has no %s:// driver (it is a slim build, or embeds Piecewise): use the full piecewise command", scheme)
	}
	return driver, nil
}
