package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	callInterval = 20 * time.Millisecond
	callTimeout  = 5 * time.Second
)

// serve answers each request with the pod's name. It returns a function that finishes the open requests and stops the server.
func serve(address string) (shutDown func()) {
	name, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: address, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })}
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()
	return func() {
		if err := server.Shutdown(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
}

// call requests a URL at a steady rate, on a new connection each time and with no retry. A request that hangs delays no other.
// It prints "TIME ok ANSWER" or "TIME failed ERROR" for each, in the order in which they were sent.
func call(url string) {
	awaitService(strings.TrimPrefix(url, "http://"))
	client := &http.Client{Timeout: callTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	lines := make(chan chan string, 2*callTimeout/callInterval)
	go func() {
		for line := range lines {
			fmt.Println(<-line)
		}
	}()
	for range time.Tick(callInterval) {
		line, sent := make(chan string, 1), time.Now().Format(time.RFC3339Nano)
		lines <- line
		go func() {
			if answer, err := get(client, url); err != nil {
				line <- fmt.Sprint(sent, " failed ", err)
			} else {
				line <- fmt.Sprint(sent, " ok ", answer)
			}
		}()
	}
}

// awaitService returns once an address takes a connection. An attempt that kube-proxy has no rule for yet can stay in the node's
// connection tracking for two minutes, and swallow a later one from the same port. So these come from below the ephemeral ports.
func awaitService(address string) {
	for port := 1024; ; port++ {
		dialer := net.Dialer{Timeout: time.Second, LocalAddr: &net.TCPAddr{Port: port}}
		if connection, err := dialer.DialContext(context.Background(), "tcp", address); err == nil {
			_ = connection.Close() // Nothing was sent.
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func get(client *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return string(body), errors.Join(err, response.Body.Close())
}
