package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
	"github.com/piecewise-mft/piecewise/internal/text/spelling"
)

// explainUsage words a mistake in a command line or a config file.
func explainUsage(command *cobra.Command, err error) string {
	text := oneLine(err)
	if rejected, is := errors.AsType[*config.Error](err); is && strings.HasPrefix(text, rejected.Key) && command.Flags().Lookup(rejected.Key) != nil {
		text = "--" + text
	}
	if unknown, is := errors.AsType[*pflag.NotExistError](err); is {
		text += suggestFlag(command, cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()))
	}
	if command.Name() == "help" {
		command = command.Root()
	}
	return fmt.Sprintf("%s (see %s --help)", redact.URLs(text), command.CommandPath())
}

func suggestFlag(command *cobra.Command, typed string) string {
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if name, _ := spelling.Nearest(typed, names); name != "" {
		return ": did you mean --" + name + "?"
	}
	return ""
}

// refuseUnknownTopics mends two of cobra's own commands, which answer a mistyped
// argument with their help and exit code 0.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "completion":
			command.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, zsh, fish or powershell") }
		case "help":
			command.Args = func(_ *cobra.Command, topic []string) error {
				found, rest, err := root.Find(topic)
				return cmp.Or(err, cobra.NoArgs(found, rest))
			}
		}
	}
}
