// Serve runs a private RabbitMQ broker on loopback, and keeps none of its data.
//
//	serve                 prints a queue's URL and runs until interrupted
//	serve -- COMMAND...   runs COMMAND with PIECEWISE_TEST_AMQP_URL set, and exits as it does
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
)

func main() {
	version := flag.String("version", "4", "RabbitMQ's major version: 3 or 4")
	flag.Parse()
	err := serve(testbroker.Version("rabbitmq"+*version), flag.Args())
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && flag.NArg() > 0 {
		os.Exit(max(failed.ExitCode(), 1))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(version testbroker.Version, command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Fprintln(os.Stderr, "starting RabbitMQ")
	broker, err := testbroker.Start(ctx, testbroker.Options{Version: version})
	if err != nil {
		return err
	}
	defer broker.Stop()
	if len(command) == 0 {
		fmt.Println(broker.URL() + "?queue=files")
		fmt.Fprintln(os.Stderr, "Give this URL, in quotes, to --to and --from. Ctrl-C stops the broker and removes its data.")
		<-ctx.Done()
		return nil
	}
	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Env = append(os.Environ(), testbroker.Variable+"="+broker.URL())
	child.Stdin = os.Stdin
	child.Stdout = os.Stdout
	child.Stderr = os.Stderr
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	return child.Run()
}
