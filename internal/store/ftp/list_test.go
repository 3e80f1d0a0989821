package ftp

import (
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestListingLines(t *testing.T) {
	leapDay := time.Date(2024, 2, 29, 12, 30, 45, 0, time.UTC)
	file := listEntry{name: "a b", size: 2048}
	folder := listEntry{name: "a b", size: 2048, mode: fs.ModeDir}
	for line, want := range map[string]listEntry{
		"-rw-r--r--   1 ann      domain users  2048 Feb 29 12:30 a b": file,
		"-rw-r--r--.  1 ann 20 2048 Feb  9  2024 a b":                 file,
		"-rw-r--r--+  1 ann 2048 Feb 29 12:30 a b":                    file,
		"-rw-r--r--   1 501 20 2048 29. Mär 12:30 a b":                file,
		"-rw-r--r--   1 ann staff 2048 2月 29 12:30 a b":               file,
		"-rw-r--r--   1 ann staff 2048 2024-02-29 12:30 a b":          file,
		"- [RWCEAFMS] ann 2048 Feb 29 12:30 a b":                      file,
		"drwxr-xr-x folder 2048 Feb 29 12:30 a b":                     folder,
		"lrwxrwxrwx 1 ann staff 1 Feb 29 12:30 a b -> c":              {name: "a b", size: 1, mode: fs.ModeSymlink},
		"crw-rw-rw- 1 root root 1, 3 Feb 29 12:30 null":               {name: "null", size: 3, mode: fs.ModeDevice},
		"02-29-24  12:30PM                 2048 a b":                  file,
		"2024-02-29  12:30       <DIR>          a b":                  {name: "a b", mode: fs.ModeDir},
		"Type=File;Size=2048;Modify=20240229123045; a b":              {name: "a b", size: 2048, modified: leapDay},
		"type=file;size=2048;unix.group=domain users; a b":            file,
		"type=file;size=2048; x=y; z":                                 {name: "x=y; z", size: 2048},
		"type=file;modify=never; a b":                                 {name: "a b", size: unknownSize},
		"type=OS.unix=slink:/etc;size=4; a b":                         {name: "a b", size: 4, mode: fs.ModeSymlink},
		"type=cdir;size=4; outbox":                                    {name: ".", size: 4, mode: fs.ModeDir},
	} {
		entries, unreadable := parseListing("total 8\r\n" + line + "\r\nwhat else\r\n\r\n")
		if !slices.Equal(entries, []listEntry{want}) || !slices.Equal(unreadable, []string{"what else"}) {
			t.Errorf("%q gave %+v and %q", line, entries, unreadable)
		}
	}
}

func TestNoOwnerOrNameMisleadsTheListing(t *testing.T) {
	testtool.QuickChecks(t, 500)
	account := rapid.StringMatching(`\d{1,5}|[A-Za-z]{1,8}( [a-z]{1,8}){0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		want := listEntry{
			name: rapid.StringMatching(`( |12|Feb|2024|12:30|->|a=b;|é){1,10}`).Draw(t, "name"),
			size: rapid.Int64Range(0, 20_000).Draw(t, "size"),
		}
		date := rapid.SampledFrom([]string{"Feb 29 12:30", "May  1  1999"}).Draw(t, "date")
		line := fmt.Sprintf("-rw-r--r-- 1 %s %s %d %s %s", account.Draw(t, "owner"), account.Draw(t, "group"), want.size, date, want.name)
		if got, _ := parseLine(line); got != want {
			t.Fatalf("%q gave %+v", line, got)
		}
	})
}
