// Package console serves the web console: pages that html/template renders, and the same as JSON.
// Package view reads what they show, and package control carries out what an operator asks for.
package console

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/console/view"
	"github.com/piecewise-mft/piecewise/internal/option"
)

// Server serves a console, or none, as the last call of Show has said.
type Server struct {
	// current is nil while nothing is served.
	current atomic.Pointer[console]

	mu       sync.Mutex
	listener *listener
	links    Links
}

// listener is an address that is being served.
type listener struct {
	// address is as the settings have it, and port the one that it has got.
	address, port string
	hasTLS        bool
	socket        net.Listener
	server        *http.Server
}

// console is all that one config gives. A reload replaces it whole.
type console struct {
	settings    config.Console
	certificate *tls.Certificate
	tokens      tokens
	reader      *view.Reader
	handler     http.Handler
}

// NewServer returns one that serves nothing yet.
func NewServer() *Server { return new(Server) }

// Check refuses settings that would let a login cross a network in the clear, or that cannot work.
func Check(settings config.Console) error {
	_, err := checkAndLoad(settings)
	return err
}

// checkAndLoad returns no certificate for a console without TLS.
func checkAndLoad(s config.Console) (*tls.Certificate, error) {
	host, _, _ := net.SplitHostPort(s.Address)
	switch {
	case s.Address == "":
		return nil, nil
	case (s.Cert == "") != (s.Key == ""):
		return nil, option.Errorf("console-cert", s.Cert, "give it and console-key together")
	case s.Cert == "" && s.Proxy == "" && !isLoopback(host):
		return nil, option.Errorf("console", s.Address, "other hosts can reach that, so the login needs TLS: "+
			"give console-cert and console-key, or console-proxy, or use 127.0.0.1")
	case s.Cert == "":
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(s.Cert, s.Key)
	if err != nil {
		return nil, option.Blame("console-cert", s.Cert, err)
	}
	return &certificate, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}

func newConsole(file *config.File) (c *console, err error) {
	c = &console{settings: file.Console, reader: view.New(file)}
	if c.certificate, err = checkAndLoad(c.settings); err != nil {
		return nil, err
	}
	if c.tokens, err = loadTokens(file); err != nil {
		return nil, fmt.Errorf("the console's tokens: %w", err)
	}
	c.handler = c.routes()
	return c, nil
}

// Show serves the console of a config from now on, or none if it has no address. It reports whether
// the links differ from those before. After an error, all goes on as it was.
func (s *Server) Show(file *config.File) (links Links, isNew bool, err error) {
	if file.Console.Address == "" {
		s.Close()
		return Links{}, false, nil
	}
	next, err := newConsole(file)
	if err != nil {
		return Links{}, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.moveTo(next.settings.Address, next.certificate != nil); err != nil {
		return Links{}, false, fmt.Errorf("serving the console: %w", err)
	}
	s.current.Store(next)
	links = next.links(s.listener.port)
	isNew = links != s.links
	s.links = links
	return links, isNew, nil
}

// moveTo gives up the old address first, since the new one may have its port.
func (s *Server) moveTo(address string, hasTLS bool) error {
	old := s.listener
	if old != nil && old.address == address && old.hasTLS == hasTLS {
		return nil
	}
	old.close()
	var err error
	s.listener, err = s.listen(address, hasTLS)
	if err == nil || old == nil {
		return err
	}
	var lost error
	s.listener, lost = s.listen(old.socket.Addr().String(), old.hasTLS)
	if lost == nil {
		s.listener.address = old.address
	}
	return errors.Join(err, lost)
}

func (s *Server) listen(address string, hasTLS bool) (*listener, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	if hasTLS {
		socket = tls.NewListener(socket, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificate})
	}
	l := &listener{address: address, hasTLS: hasTLS, socket: socket}
	_, l.port, _ = net.SplitHostPort(socket.Addr().String())
	// There is no limit on writing, since an export takes as long as its reader does.
	l.server = &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug), // anybody can cause a failed handshake
	}
	go func() { _ = l.server.Serve(socket) }() // it retries what can be retried, and ends with close
	return l, nil
}

func (l *listener) close() {
	if l != nil {
		_ = l.server.Close()
		_ = l.socket.Close() // Serve may not have begun
	}
}

func (s *Server) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if c := s.current.Load(); c != nil && c.certificate != nil {
		return c.certificate, nil
	}
	return nil, errors.New("the console has no certificate")
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := s.current.Load()
	if c == nil || (c.certificate != nil) != (r.TLS != nil) {
		http.Error(w, "the console is starting or stopping", http.StatusServiceUnavailable)
		return
	}
	c.handler.ServeHTTP(w, r)
}

// IsServing reports whether there is a console now.
func (s *Server) IsServing() bool { return s.current.Load() != nil }

// Close stops serving.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listener.close()
	s.listener = nil
	s.links = Links{}
	s.current.Store(nil)
}
