package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// manCommand is hidden, as only packaging needs it.
func manCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man DIR",
		Short:  "Write the man pages into a folder",
		Hidden: true,
		Args:   exactlyOne("the folder to write"),
		RunE: func(command *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o777); err != nil {
				return runError{err}
			}
			root := command.Root()
			root.DisableAutoGenTag = true
			helpToMarkdown(root)
			header := &doc.GenManHeader{Section: "1", Source: "Piecewise " + root.Version, Manual: "Piecewise Manual"}
			return ran(doc.GenManTree(root, header, args[0]))
		},
	}
}

var markdownEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "`", "\\`")

// helpToMarkdown keeps indented lines as they are, and lists the flags with the
// names of their values, which cobra's own list leaves out.
func helpToMarkdown(command *cobra.Command) {
	if command.Long == "" {
		command.Long = command.Short
	}
	command.Long = strings.ReplaceAll(command.Long, "\n  ", "\n    ") + "\n\n# OPTIONS\n"
	command.InitDefaultHelpFlag()
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			command.Long += flagToMarkdown(flag)
			flag.Hidden = true
		}
	})
	for _, child := range command.Commands() {
		helpToMarkdown(child)
	}
}

func flagToMarkdown(flag *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(flag)
	if flag.NoOptDefVal != "" {
		value = ""
	}
	if flag.DefValue != "" && flag.DefValue != "false" {
		usage += " (default " + flag.DefValue + ")"
	}
	return "\n**--" + flag.Name + "** " + markdownEscapes.Replace(value) + "\n: " + markdownEscapes.Replace(usage) + "\n"
}
