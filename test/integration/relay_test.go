package integration

import (
	"io"
	"net"
	"sync"
)

// passage is what a relay does with traffic.
type passage int

const (
	passes passage = iota
	// refuses ends each connection, as a host whose server is down.
	refuses
	// swallows keeps connections open and delivers nothing, as a network that drops packets.
	swallows
)

// relay is the network between the upper cluster and a member, on loopback.
type relay struct {
	address, target string

	mu          sync.Mutex
	passage     passage
	connections []net.Conn
}

func (w *world) newRelay(target string) *relay {
	w.Helper()
	listener, err := new(net.ListenConfig).Listen(w.Context(), "tcp", "127.0.0.1:0")
	w.must(err)
	r := &relay{address: listener.Addr().String(), target: target}
	w.Cleanup(func() {
		r.set(refuses)
		w.must(listener.Close())
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", r.target) //nolint:noctx // It is loopback, and must outlast the test's context.
			r.mu.Lock()
			if err != nil || r.passage == refuses {
				_ = near.Close()
			}
			if err == nil {
				r.connections = append(r.connections, near, far)
				go r.carry(near, far)
				go r.carry(far, near)
			}
			r.mu.Unlock()
		}
	}()
	return r
}

// set ends every connection, unless it is to swallow their traffic.
func (r *relay) set(p passage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.passage = p
	if p != swallows {
		for _, connection := range r.connections {
			_ = connection.Close() // It may be closed.
		}
		r.connections = nil
	}
}

func (r *relay) carry(to, from net.Conn) {
	_, _ = io.Copy(gated{to, r}, from) // It ends with either connection.
	_ = to.Close()
}

type gated struct {
	io.Writer
	relay *relay
}

func (g gated) Write(data []byte) (int, error) {
	g.relay.mu.Lock()
	swallowed := g.relay.passage == swallows
	g.relay.mu.Unlock()
	if swallowed {
		return len(data), nil
	}
	return g.Writer.Write(data)
}
