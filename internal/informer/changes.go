package informer

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Changes collects, from handlers, the names of what has changed, for a loop that catches up now and then. The zero value is empty.
type Changes struct {
	// mu guards names.
	mu    sync.Mutex
	names sets.Set[string]
}

// Add notes a change.
func (c *Changes) Add(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.names == nil {
		c.names = sets.New[string]()
	}
	c.names.Insert(name)
}

// Take returns the names since the last call, in a set that the caller may change. Call it before reading the objects.
func (c *Changes) Take() sets.Set[string] {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := c.names
	c.names = nil
	if names == nil {
		return sets.New[string]()
	}
	return names
}
