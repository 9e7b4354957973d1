package main

import (
	"io"
	"net"
	"os"
)

// notifyReady tells systemd, if a unit of Type=notify started the process, that
// clients can connect. The protocol is that of sd_notify(3).
func notifyReady() error {
	path := os.Getenv("NOTIFY_SOCKET")
	if path == "" {
		return nil
	}
	socket, err := net.Dial("unixgram", path)
	if err != nil {
		return err
	}
	defer socket.Close()
	_, err = io.WriteString(socket, "READY=1")
	return err
}
