package line

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type file struct {
	name     string
	size     int64
	priority int
	// joinsAt counts turns.
	joinsAt int
}

// play sends 100 bytes a turn, and returns whose turn each was.
func play(smallOvertake bool, files ...file) (turns []string) {
	l := Line[string]{SmallOvertake: smallOvertake}
	now := time.Unix(0, 0)
	for turn := 0; len(files) > 0 || l.Len() > 0; turn++ {
		for len(files) > 0 && files[0].joinsAt <= turn {
			l.Join(&Place[string]{Path: files[0].name, Target: path.Base(files[0].name), Left: files[0].size, Priority: files[0].priority})
			files = files[1:]
		}
		if l.Len() == 0 {
			continue
		}
		p := l.Next(now)
		turns = append(turns, p.Path)
		now = now.Add(Turn)
		p.Left -= 100
		if p.Left > 0 {
			l.EndTurn(p, now)
		} else {
			l.Leave(p)
		}
	}
	return turns
}

func TestFilesWithOneTargetBeginInOrder(t *testing.T) {
	for _, priority := range []int{0, 1} {
		turns := play(true, file{name: "big", size: 2000}, file{name: "1/log", size: 1000}, file{name: "2/log", size: 1, priority: priority})
		if slices.Index(turns, "2/log") < slices.Index(turns, "1/log") {
			t.Errorf("with the priority %d, the turns are %v", priority, turns)
		}
	}
}

func TestWhoGoesNext(t *testing.T) {
	big := file{name: "big.dat", size: 100_000}
	for name, c := range map[string]struct {
		files []file
		want  string
	}{
		"quick files keep their order": {[]file{{name: "a", size: 100}, {name: "b", size: 1}}, "a b"},
		"a small file overtakes":       {[]file{big, {name: "as-big", size: 50_000}, {name: "s", size: 1, joinsAt: 3}}, "big.dat s big.dat as-big"},
		"and is overtaken in turn":     {[]file{big, {name: "m", size: 5000}, {name: "s", size: 1, joinsAt: 3}}, "big.dat m s m big.dat"},
		"markers keep their place":     {[]file{big, {name: "DONE"}, {name: "big.dat.ok", size: 1}, {name: "d/big.x", size: 1}}, "big.dat d/big.x big.dat DONE big.dat.ok"},
		"a priority breaks in":         {[]file{big, {name: "low", size: 1, priority: -1}, {name: "high", size: 90_000, priority: 1, joinsAt: 2}}, "big.dat high big.dat low"},
	} {
		if got := strings.Join(slices.Compact(play(true, c.files...)), " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	if got := slices.Compact(play(false, big, file{name: "s", size: 1})); len(got) != 2 {
		t.Errorf("without overtaking, the turns are %v", got)
	}
}

func TestAFloodOfSmallFilesDoesNotStopALargeOne(t *testing.T) {
	files := []file{{name: "big", size: 2000}}
	for i := range 1000 {
		files = append(files, file{name: fmt.Sprint(i), size: 1})
	}
	if slices.Contains(play(true, files...)[200:], "big") {
		t.Error("it has not ended after 200 turns")
	}
}

func TestEveryFileGetsAllItsTurns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var files []file
		want := map[string]int{}
		for i, size := range rapid.SliceOf(rapid.Int64Range(0, 5000)).Draw(t, "sizes") {
			files = append(files, file{fmt.Sprint(i), size, rapid.IntRange(-1, 1).Draw(t, "priority"), 3 * i})
			want[fmt.Sprint(i)] = max(int(size+99)/100, 1)
		}
		got := map[string]int{}
		for _, name := range play(true, files...) {
			got[name]++
		}
		if !maps.Equal(got, want) {
			t.Fatalf("the turns are %v, want %v", got, want)
		}
	})
}
