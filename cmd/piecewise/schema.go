package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/ingest"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/table/copybook"
)

func schemaCommand() *cobra.Command {
	parent := parentOf(detectCommand(), "schema", "Work out a table's schema: schema detect or copybook")
	parent.AddCommand(copybookCommand())
	return parent
}

func copybookCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "copybook FILE",
		Short: "Print the schema that a COBOL copybook amounts to",
		Long: `Print a schema with a copybook's fields, their positions and their pictures.
Given to ingest as --schema, it loads the same table as the copybook does.`,
		Example: `  piecewise schema copybook orders.cpy
  piecewise schema copybook orders.cpy --schema types.yaml --encoding IBM273 > orders.yaml`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) != 1 || paths[0] == "" {
				return errors.New("name one copybook: piecewise schema copybook FILE")
			}
			return nil
		},
	}
	var settings config.Copybook
	load := bind(command, &settings)
	command.RunE = func(_ *cobra.Command, paths []string) error {
		if err := load(); err != nil {
			return err
		}
		schema, err := copybook.LoadSchema(copybook.Options{
			Copybook: paths[0], Schema: settings.Schema,
			Encoding: settings.Encoding, RecordFormat: settings.RecordFormat, RecordDescriptor: settings.RecordDescriptor,
		})
		if err != nil {
			return err
		}
		_, err = fmt.Print(schema)
		return ran(err)
	}
	return command
}

func detectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "detect SOURCE...",
		Short: "Print a schema with types, from a sample of the files",
		Long: `Sample fixed-width or CSV files, and print a schema that ingest can use. Without
widths, the columns follow from the blanks between them. A comment marks each column that
you should check.`,
		Example: `  piecewise schema detect extracts > sales.yaml
  piecewise schema detect extracts --names id,city,amount --starts 0,6,30 --widths 6,20,9
  piecewise schema detect extracts --schema draft.yaml`,
		Args: onlySources,
	}
	var settings config.Detect
	load := bind(command, &settings)
	command.RunE = func(command *cobra.Command, sources []string) error {
		if err := load(sources...); err != nil {
			return err
		}
		detection, err := ingest.NewDetection(command.Context(), detectOptions(settings), slog.Default())
		if err != nil {
			return err
		}
		schema, err := detection.Run(command.Context())
		if err == nil {
			_, err = fmt.Print(schema)
		}
		return ran(err)
	}
	return command
}

// parentOf returns a command that only holds another.
func parentOf(child *cobra.Command, name, short string) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		return fmt.Errorf("say what to do: piecewise %s %s", name, child.Name())
	}}
	parent.AddCommand(child)
	return parent
}

func detectOptions(d config.Detect) ingest.DetectOptions {
	return ingest.DetectOptions{
		Settings: source.Settings(d.Selection), Schema: d.Schema, Encoding: d.Encoding, SourceFormat: d.SourceFormat,
		Names: d.Names, Starts: d.Starts, Widths: d.Widths, SkipRows: d.SkipRows, HeaderRows: d.HeaderRows, NoHeader: d.NoHeader,
		RecordLength: d.RecordLength, RecordSeparator: d.RecordSeparator, Pad: d.Pad,
	}
}
