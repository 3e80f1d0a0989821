package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/proofs"
	"github.com/piecewise-mft/piecewise/seal"
)

func verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify PROOF|FILE|- --key FILE.pub --key FILE.pub",
		Short: "Check the signed proof that a file was delivered",
		Long: `Check that a sender signed a file, and that a receiver signed that it landed. Give the
proof itself, or a file with one a line, or with lines of history --json or of an event log.
- is standard input. It exits 1 if any proof fails, or if there is none.`,
		Example: `  piecewise history --into inbox --name payroll.dat --json | piecewise verify - --key branch.pub --key office.pub
  piecewise verify events.jsonl --key branch.pub --key office.pub --file payroll.dat`,
		Args: exactlyOne("a proof, or a file that holds some"),
	}
	keyFiles := command.Flags().StringArray("key", nil, "the public key in this `FILE` may have signed; give the sender's and the receiver's")
	file := command.Flags().String("file", "", "pass only if a proof is of this `FILE`'s content, and show only those")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := option.Require("key", len(*keyFiles) > 0, "the public keys of the sender and of the receiver"); err != nil {
			return err
		}
		if command.Flags().Changed("file") && *file == "" {
			return option.Errorf("file", "", "it is empty: give a file, or leave it out")
		}
		checker, err := proofs.NewChecker(*keyFiles, *file)
		if err != nil {
			return err
		}
		input, err := openProofs(args[0])
		if err != nil {
			return err
		}
		defer input.Close()
		return ran(verify(checker, input, *file))
	}
	return command
}

func openProofs(argument string) (io.ReadCloser, error) {
	switch {
	case argument == config.Stdin:
		return os.Stdin, nil
	case strings.HasPrefix(argument, seal.ProofPrefix):
		return io.NopCloser(strings.NewReader(argument)), nil
	}
	return os.Open(argument)
}

func verify(checker *proofs.Checker, input io.Reader, file string) error {
	tally, err := checker.CheckAll(input, func(result proofs.Result) {
		if result.Err != nil {
			fmt.Fprintf(os.Stderr, "line %d: %v\n", result.Line, result.Err)
		} else {
			fmt.Println(result)
		}
	})
	if tally.Unsigned > 0 {
		fmt.Fprintf(os.Stderr, "lines without a proof, which were not checked: %d\n", tally.Unsigned)
	}
	switch {
	case err != nil:
		return err
	case tally.Failed > 0:
		return fmt.Errorf("lines that failed the check: %d", tally.Failed)
	case tally.Proven > 0:
		return nil
	case tally.OfOtherFiles > 0:
		return fmt.Errorf("no proof is of %s: its size or checksum is not what was signed", file)
	}
	return errors.New("there is no proof here: only a landing between key pairs has one")
}
