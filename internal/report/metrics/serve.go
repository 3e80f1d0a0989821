package metrics

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// The health check shows this many of an agent's problems.
const maxShown = 100

// Serve starts to listen and returns. It answers /metrics and /healthz until ctx ends.
func (r *Registry) Serve(ctx context.Context, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("the metrics address %q is not HOST:PORT, such as 127.0.0.1:9464", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("serving metrics: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(r.prometheus, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	routes.HandleFunc("GET /healthz", r.health)
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }() // it retries what can be retried, and ends with Close
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return nil
}

func (r *Registry) health(response http.ResponseWriter, _ *http.Request) {
	if problems := r.problems(); len(problems) > 0 {
		http.Error(response, strings.Join(problems, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(response, "ok")
}

func (r *Registry) problems() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var problems []string
	for _, agent := range r.agents {
		open := agent.problems.List(health.Kinds...)
		for _, problem := range open[:min(len(open), maxShown)] {
			problems = append(problems, fmt.Sprintf("%s %s: %s", agent.role, agent.name, strings.Join(strings.Fields(problem.Text), " ")))
		}
		if len(open) > maxShown {
			problems = append(problems, fmt.Sprintf("%s %s: and %d more", agent.role, agent.name, len(open)-maxShown))
		}
	}
	return problems
}
