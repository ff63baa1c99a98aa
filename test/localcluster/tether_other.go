//go:build !linux

package localcluster

// tether does nothing here: only Linux can make a process die with its parent.
func tether(binary, _ string) (string, error) { return binary, nil }
