package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/seal"
)

func keyCommands() []*cobra.Command { return []*cobra.Command{keygenCommand(), verifyCommand()} }

func keygenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "keygen FILE",
		Short: "Write a new key, or a key pair, for sealing pieces",
		Long: `Write a random key to a new file that only its owner can read. Give the file to both
ends with --key-file, by another way than the queue.

With --pair, FILE is a private key that stays on this host, and FILE.pub is for the other
end. No secret is shared, and the receiver knows who sent each file.`,
		Example: `  piecewise keygen transfer.key
  piecewise send payroll.dat --to queue --key-file transfer.key
  piecewise receive --from queue --into inbox --key-file transfer.key --once

  piecewise keygen --pair branch
  piecewise keygen --pair office
  piecewise send payroll.dat --to queue --identity branch --recipient office.pub
  piecewise receive --from queue --into inbox --identity office --partner branch=branch.pub --once`,
		Args: exactlyOne("the file to write"),
	}
	isPair := command.Flags().Bool("pair", false, "write a private key to FILE, and its public key to FILE.pub")
	command.RunE = func(_ *cobra.Command, args []string) error {
		if *isPair {
			return ran(generatePair(args[0]))
		}
		return ran(generateKey(args[0]))
	}
	return command
}

func generateKey(path string) error {
	key, err := seal.Generate(path)
	if err == nil {
		fmt.Printf("wrote the key %s to %s\n", key.ID(), path)
	}
	return err
}

func generatePair(path string) error {
	identity, err := seal.GenerateIdentity(path)
	if err == nil {
		fmt.Printf("wrote the private key %s to %s, and its public key to %s\n", identity.ID(), path, path+seal.PublicSuffix)
	}
	return err
}
