package parity

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/piecewise-mft/piecewise/message"
)

// The limits of a group.
const (
	MaxMembers  = 20_000
	MaxAttempts = 256
	maxShards   = 1 << 16
	maxBands    = 32
)

const (
	codec = "cheetah-tower-lch"
	// The codec works on blocks of this many bytes.
	block = 64
	// Padding every shard to the largest is cheap enough if that makes no more than
	// cheapPadding bytes, or cheapFactor times those of the shards.
	cheapPadding = 256 << 20
	cheapFactor  = 4
	// A band has this many more parity pieces than members, so that chance cannot take them all.
	bandMargin = 12
)

// Shape says how a group is coded.
type Shape struct {
	Codec string `json:"codec"`
	// Counts has the number of members that each of the sender's attempts has added.
	Counts []int  `json:"counts"`
	Bands  []Band `json:"bands"`
	// Any ListParts of the parity pieces give the list, which has ListSize bytes.
	ListSize  int64 `json:"listSize"`
	ListParts int   `json:"listParts"`
}

// Band is a stretch of the shards' bytes, from the End of the band before. It is coded from the
// shards that reach into it, and has a part in the last Parity of the parity pieces.
type Band struct {
	End    int64 `json:"end"`
	Parity int   `json:"parity"`
}

// ParityFor returns how many parity pieces make up more than a share of all pieces. Beyond a
// half, it grows only as the share does. With margin, it also covers a run of several groups, whose losses
// chance spreads unevenly.
func ParityFor(members int, percent float64, hasMargin bool) int {
	rest := 100 - min(percent, 50)
	count := float64(members) * percent / rest
	if hasMargin {
		count += 4 * math.Sqrt(count*(1+percent/rest))
	}
	return min(int(count)+1, maxShards-members)
}

// NewShape returns the shape for shards of these sizes.
func NewShape(counts []int, sizes []int64, parity int, percent float64, listSize int64) Shape {
	s := Shape{Codec: codec, Counts: counts, Bands: bandsFor(sizes, parity, percent), ListSize: listSize}
	// Each parity piece has the whole list if that adds little to it.
	little := max(s.Bands[0].End/32, 1)
	s.ListParts = min(int((listSize+little-1)/little), max(parity/3, 1))
	return s
}

// bandsFor returns one band, unless a few large shards would make every parity piece large. It
// then returns one for each doubling of the size.
func bandsFor(sizes []int64, parity int, percent float64) (bands []Band) {
	sorted := slices.Sorted(slices.Values(sizes))
	var total int64
	for _, size := range sorted {
		total += size
	}
	widest := roundUp(sorted[len(sorted)-1])
	if widest*int64(len(sorted)) <= max(cheapPadding, cheapFactor*total) {
		return []Band{{End: widest, Parity: parity}}
	}
	lastClass := -1
	for i, size := range sorted {
		end := roundUp(size)
		if class := bits.Len64(uint64(end)); class != lastClass {
			lastClass = class
			wanted := float64(len(sorted)-i+bandMargin) * max(1, percent/20)
			bands = append(bands, Band{Parity: min(parity, int(wanted))})
		}
		bands[len(bands)-1].End = end
	}
	bands[0].Parity = parity
	return bands
}

func roundUp(size int64) int64 { return (size + block - 1) / block * block }

// ParseShape reads what String writes, and refuses a shape beyond the limits.
func ParseShape(text string) (s Shape, err error) {
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return Shape{}, fmt.Errorf("its shape cannot be read: %w", err)
	}
	if s.Codec != codec {
		return Shape{}, fmt.Errorf("its codec %.40q is unknown", s.Codec)
	}
	if !s.hasSoundCounts() || !s.hasSoundBands() || !s.hasSoundList() {
		return Shape{}, errors.New("its shape is beyond the limits")
	}
	return s, nil
}

func (s Shape) hasSoundCounts() bool {
	isUnsound := func(count int) bool { return count < 0 || count > MaxMembers }
	if len(s.Counts) > MaxAttempts || slices.ContainsFunc(s.Counts, isUnsound) {
		return false
	}
	return s.Members() > 0 && s.Members() <= MaxMembers
}

func (s Shape) hasSoundBands() bool {
	before := Band{Parity: maxShards - s.Members()}
	for _, band := range s.Bands {
		isEndSound := band.End > before.End && band.End <= message.MaxBodySize && band.End%block == 0
		if !isEndSound || band.Parity < 1 || band.Parity > before.Parity {
			return false
		}
		before = band
	}
	return len(s.Bands) > 0 && len(s.Bands) <= maxBands
}

func (s Shape) hasSoundList() bool {
	return s.ListSize > 0 && s.ListSize <= maxListSize && s.ListParts > 0 && s.ListParts <= s.Parity()
}

func (s Shape) String() string {
	text, _ := json.Marshal(s) // it has only strings and numbers
	return string(text)
}

// Members counts the group's members.
func (s Shape) Members() (count int) {
	for _, added := range s.Counts {
		count += added
	}
	return count
}

// Slots returns those of the members, in order.
func (s Shape) Slots() (slots []Slot) {
	for attempt, count := range s.Counts {
		for index := range count {
			slots = append(slots, SlotOf(attempt, index))
		}
	}
	return slots
}

// Parity counts the group's parity pieces.
func (s Shape) Parity() int { return s.Bands[0].Parity }

// Width returns the bytes of parity in the piece with a number. The widest come last, so a
// run of losses that takes a member leaves one of them.
func (s Shape) Width(number int) (width int64) {
	for _, band := range s.Bands {
		if number > s.Parity()-band.Parity {
			width = band.End
		}
	}
	return width
}

// ListShare returns the bytes of the list that precede those in each parity piece.
func (s Shape) ListShare() int64 {
	parts := int64(s.ListParts)
	return roundUp((s.ListSize + parts - 1) / parts)
}

// Start returns where a band begins.
func (s Shape) Start(band int) int64 {
	if band == 0 {
		return 0
	}
	return s.Bands[band-1].End
}
