package sample

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
)

const (
	version = 1
	// A folder keeps this many samples. It is pruned when it has twice as many.
	kept = 100
)

// pathOf has an extension that no glob for data finds.
func pathOf(folder, key string) string { return filepath.Join(folder, checksum.Key(key)+".sample") }

// Store writes a file that is as private as the bad rows are. It syncs nothing, since a sample is no last copy.
func (sample *Sample) Store(folder, key string, limit fs.FileMode, makeFolder func(string) error) error {
	if err := makeFolder(folder); err != nil {
		return err
	}
	text, err := json.Marshal(sample)
	if err != nil {
		return err
	}
	path := pathOf(folder, key)
	_ = os.Remove(path) // an earlier try may have left one, with another mode
	return errors.Join(prune(folder), os.WriteFile(path, text, durable.PrivateMode(folder)&limit))
}

func prune(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil || len(entries) < 2*kept {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range files[min(len(files), kept):] {
		err = errors.Join(err, os.Remove(filepath.Join(folder, old.Name())))
	}
	return err
}

// Read returns nil if the folder has no sample under a key that can be read.
func Read(folder, key string) *Sample {
	text, err := os.ReadFile(pathOf(folder, key))
	var sample Sample
	if err != nil || json.Unmarshal(text, &sample) != nil || sample.Version != version {
		return nil
	}
	return &sample
}
