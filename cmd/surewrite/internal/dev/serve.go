package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/cmd/surewrite/internal/dev/page"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

// shutdownGrace is how long requests under way get to finish.
const shutdownGrace = 2 * time.Second

// serve runs the server until ctx ends.
func serve(ctx context.Context, s settings, stdout, stderr io.Writer) error {
	messages := log.New(stderr, "", 0)
	sims, err := newSimulators(s)
	if err != nil {
		return err
	}
	listener, err := listen(s.addr, s.allowRemote)
	if err != nil {
		return err
	}
	defer listener.Close() //nolint:errcheck // Serve has usually closed it.

	var folder *dataFolder
	if s.data != "" {
		folder, err = openDataFolder(s.data, sims.ablo)
		if err != nil {
			return err
		}
		defer folder.release()
	}
	if err := loadSeeds(sims.ablo, s.seeds, folder, messages); err != nil {
		return err
	}

	url := baseURL(listener.Addr())
	_, err = fmt.Fprintf(stdout, "ABLO_API_URL=%s\nABLO_API_KEY=%s\nABLO_MANAGEMENT_KEY=%s\nPOSTWIND_URL=%s\nPOSTWIND_KEY=%s\n",
		url, ablotest.APIKey, ablotest.ManagementKey, url, postwindtest.APIKey)
	if err != nil {
		return err
	}
	messages.Printf("Simulating Ablo and Postwind. Open %s to look inside, and press Ctrl-C to stop.", url)

	live := stream.New(sims.ablo)
	server := &http.Server{Handler: refuseOtherSites(s.hosts, route(sims, live)), ReadHeaderTimeout: time.Minute, ErrorLog: messages}
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		<-ctx.Done()
		shutDown(context.WithoutCancel(ctx), server)
		live.DropSockets()
	})
	if folder != nil {
		running.Go(func() { folder.keepSaving(ctx, messages) })
	}
	err = server.Serve(listener)
	stop()
	running.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	if folder != nil {
		err = errors.Join(err, folder.save())
	}
	return err
}

func shutDown(ctx context.Context, server *http.Server) {
	ctx, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		_ = server.Close() // callers see a lost connection, as they would with any server
	}
}

func listen(addr string, allowRemote bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--addr: %w", err)
	}
	if !resolved.IP.IsLoopback() && !allowRemote {
		return nil, fmt.Errorf("--addr %q would let other machines read and write every row; use 127.0.0.1:%d, or add --allow-remote", addr, resolved.Port)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w; --addr 127.0.0.1:0 picks a free port", err)
	}
	return listener, nil
}

// baseURL gives an address that a client on this machine can dial.
func baseURL(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("http://127.0.0.1:%d", tcp.Port)
	}
	return "http://" + addr.String()
}

// route tells the two APIs apart by path: all of Postwind lies under a project.
func route(sims simulators, live *stream.Server) http.Handler {
	pages := page.New(sims.ablo, sims.postwind)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/api/v1/projects/"):
			sims.postwind.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/api/"):
			live.ServeHTTP(w, r)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}
