package cache

import (
	"sync"

	"k8s.io/client-go/informers"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// Cache is a [batch.Index] that follows a cluster, and is safe for concurrent use.
type Cache struct {
	*Feed
	// mu guards index, and every group and queue that it returns.
	mu    sync.Mutex
	index *batch.Index
}

// New adds the informers that it needs to the factory, which the caller then starts.
// The listener is called as [batch.Index.Changed] is, and must not use the cache.
func New(factory informers.SharedInformerFactory, clients Clients, listener func(group batch.Key, queue string)) (*Cache, error) {
	c := &Cache{index: batch.NewIndex()}
	c.index.Changed = listener
	var err error
	c.Feed, err = NewFeed(factory, clients, c.Use)
	return c, err
}

// Use calls a function with the index to itself. The function must not block, or keep a group or a queue.
func (c *Cache) Use(f func(*batch.Index)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f(c.index)
}
