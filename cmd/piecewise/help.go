package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// subjectKey is the annotation that has a flag's config.Setting.Subject.
const subjectKey = "subject"

// groupFlagsBySubject gives each subject a heading in a command's help.
func groupFlagsBySubject(command *cobra.Command) {
	cobra.AddTemplateFunc("bySubject", flagsBySubject)
	const plain = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	command.SetUsageTemplate(strings.Replace(command.UsageTemplate(), plain, "{{bySubject .LocalFlags}}", 1))
}

// flagsBySubject lists a flag without a subject, such as --help, under the one before it.
func flagsBySubject(flags *pflag.FlagSet) string {
	var groups []*pflag.FlagSet
	flags.VisitAll(func(flag *pflag.Flag) {
		subject := strings.Join(flag.Annotations[subjectKey], "")
		if len(groups) == 0 || (subject != "" && subject != groups[len(groups)-1].Name()) {
			group := pflag.NewFlagSet(subject, pflag.ContinueOnError)
			group.SortFlags = false
			groups = append(groups, group)
		}
		groups[len(groups)-1].AddFlag(flag)
	})
	var sections []string
	for _, group := range groups {
		sections = append(sections, group.Name()+":\n"+group.FlagUsages())
	}
	return strings.TrimSpace(strings.Join(sections, "\n"))
}
