package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/seal"
)

func keyCommands() []*cobra.Command { return []*cobra.Command{keygenCommand()} }

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen FILE",
		Short: "Write a new key for sealing pieces",
		Long:  "Write a random key to a new file that only its owner can read. Give the file to both\nends with --key-file, by another way than the queue.",
		Example: `  piecewise keygen transfer.key
  piecewise send payroll.dat --to queue --key-file transfer.key
  piecewise receive --from queue --into inbox --key-file transfer.key --once`,
		Args: exactlyOne("the file to write"),
		RunE: func(_ *cobra.Command, args []string) error {
			key, err := seal.Generate(args[0])
			if err == nil {
				fmt.Printf("wrote the key %s to %s\n", key.ID(), args[0])
			}
			return ran(err)
		},
	}
}
