package journal

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

const (
	exportFormat  = "unstitch-export"
	archiveFormat = "unstitch-archive"
	exportVersion = 3
	// pageSize bounds the entries that a walk has in memory.
	pageSize = 200
)

// line is one line of an export. The first has Format and Version, the last has
// Lines, and each other has one field. A Process line begins the agent, and then each of its
// threads. Indexes are left out, and built again.
type line struct {
	Format  string `json:"format,omitempty"`
	Version int64  `json:"version,omitempty"`

	Process    *record.Process   `json:"process,omitempty"`
	Blob       *blobLine         `json:"blob,omitempty"`
	Chunk      *chunkLine        `json:"chunk,omitempty"`
	Entry      *Entry            `json:"entry,omitempty"`
	Operation  *record.Operation `json:"operation,omitempty"`
	Run        *record.Run       `json:"run,omitempty"`
	Queued     *record.Queued    `json:"queued,omitempty"`
	Effect     *record.Effect    `json:"effect,omitempty"`
	Deployment *record.Version   `json:"deployment,omitempty"`
	Claim      *record.Claim     `json:"claim,omitempty"`
	Send       *record.Send      `json:"send,omitempty"`
	Receipt    *record.Receipt   `json:"receipt,omitempty"`
	Usage      *record.DayUsage  `json:"usage,omitempty"`

	// Again names content that came with the agent or an earlier thread.
	Again *blobLine `json:"again,omitempty"`
	// Omitted names content that is private, or was only linked.
	Omitted string `json:"omitted,omitempty"`

	// Lines counts those before this one, so that a cut file is noticed.
	Lines int64 `json:"lines,omitempty"`

	// number is where an import found the line.
	number int64
}

type blobLine struct {
	Hash    string `json:"hash"`
	Content []byte `json:"content,omitempty"`
	// Deployed marks a manifest, plugin or script, as opposed to a file's content.
	Deployed bool `json:"deployed,omitempty"`
}

// chunkLine is a piece of large content. The pieces of one content are in a row, and in order.
type chunkLine struct {
	// Of is the hash of the whole, and Start is where in that the chunk begins.
	Of    string `json:"of"`
	Start int64  `json:"start"`
	Hash  string `json:"hash"`
	// Content is left out if an earlier line had it.
	Content []byte `json:"content,omitempty"`
	Last    bool   `json:"last,omitempty"`
}

type exporter struct {
	tx    *Snapshot
	out   *bufio.Writer
	lines int64
	// named holds the hashes that have had a line in the present process.
	named map[string]bool
	// blobs and chunks hold the hashes whose content has been written.
	blobs  map[string]bool
	chunks map[string]bool
}

// export writes a file's first and last lines, and has fill write those between.
func (tx *Snapshot) export(w io.Writer, format string, fill func(*exporter)) error {
	x := &exporter{tx: tx, out: bufio.NewWriter(w), named: map[string]bool{}, blobs: map[string]bool{}, chunks: map[string]bool{}}
	// The caller has a file to close, so it gets a failure as an error.
	return tx.try(func() error {
		defer tx.holdFiles()()
		x.write(line{Format: format, Version: exportVersion})
		fill(x)
		x.write(line{Lines: x.lines})
		return x.out.Flush()
	})
}

func (x *exporter) write(l line) {
	_, err := x.out.Write(append(x.tx.encode(l), '\n'))
	x.tx.fail(err)
	x.lines++
}

func (x *exporter) blob(hash string) {
	if x.named[hash] {
		return
	}
	x.named[hash] = true
	if x.tx.omits(hash) {
		x.write(line{Omitted: hash})
		return
	}
	deployed := x.tx.number(`SELECT 1 FROM blob_refs WHERE pid = ? AND seq = 0 AND hash = ?`, x.tx.id, hash) != 0
	if x.blobs[hash] {
		x.write(line{Again: &blobLine{Hash: hash, Deployed: deployed}})
		return
	}
	x.blobs[hash] = true
	if list, chunked := x.tx.chunkList(hash); chunked && list.size > 0 && !deployed {
		x.chunked(hash, list)
		return
	}
	content, err := x.tx.blob(hash)
	x.tx.fail(err)
	x.write(line{Blob: &blobLine{Hash: hash, Content: content, Deployed: deployed}})
}

func (x *exporter) chunked(of string, list chunkList) {
	reader := x.tx.readChunks(of, list, x.tx.here)
	for {
		start := reader.start
		hash, content, err := reader.next()
		if errors.Is(err, io.EOF) {
			return
		}
		x.tx.fail(err)
		if x.chunks[hash] {
			content = nil
		}
		x.chunks[hash] = true
		x.write(line{Chunk: &chunkLine{Of: of, Start: start, Hash: hash, Content: content, Last: reader.start == list.size}})
	}
}

func (x *exporter) entries(r span.Range) {
	x.tx.walk(r, func(e Entry) { x.write(line{Entry: &e}) })
}

// walk visits the entries of a range in order, a page at a time.
func (tx *Snapshot) walk(r span.Range, visit func(Entry)) {
	for {
		page := tx.entries(`seq BETWEEN ? AND ? ORDER BY seq LIMIT ?`, r[0], r[1], pageSize)
		for _, e := range page {
			visit(e)
			r[0] = e.Seq + 1
		}
		if tx.progress != nil {
			tx.progress(r[0], tx.P.Head)
		}
		if len(page) < pageSize {
			return
		}
	}
}

// ReportTo has a function told how far the reading of all entries has got.
func (tx *Snapshot) ReportTo(progress func(done, total int64)) { tx.progress = progress }

// Export writes the whole process with its threads as JSON Lines, but for private content and links.
func (tx *Snapshot) Export(w io.Writer) error {
	return tx.export(w, exportFormat, func(x *exporter) {
		x.process()
		for _, name := range tx.ThreadNames() {
			if thread, ok := tx.Join(name); ok {
				x.tx = thread
				clear(x.named)
				x.process()
			}
		}
	})
}

func (x *exporter) process() {
	tx := x.tx
	all := span.Of(1, tx.P.Head)
	x.write(line{Process: tx.P})
	for _, hash := range tx.hashes(End) {
		x.blob(hash)
	}
	for _, hash := range column[string](tx.session, `SELECT hash FROM omitted WHERE pid = ? ORDER BY hash`, tx.id) {
		x.blob(hash)
	}
	x.entries(span.Range{1, tx.P.Head})
	for _, op := range tx.operations(`seq > 0 ORDER BY seq`) {
		x.write(line{Operation: &op})
	}
	for _, run := range tx.Runs(1, tx.P.Runs) {
		x.write(line{Run: &run})
	}
	for _, queued := range docs[record.Queued](tx.session, `SELECT doc FROM inbox WHERE pid = ? ORDER BY standing, position`, tx.id) {
		x.write(line{Queued: &queued})
	}
	tx.EffectsIn(all, 0, func(e *record.Effect) bool {
		x.write(line{Effect: e})
		return false
	})
	// A thread's claims and deployments are its agent's.
	if tx.P.Thread == "" {
		for _, claim := range tx.allClaims() {
			x.write(line{Claim: &claim})
		}
		for _, version := range tx.Versions() {
			x.write(line{Deployment: &version})
		}
	}
	for _, day := range tx.UsageSince(0) {
		x.write(line{Usage: &day})
	}
	for _, send := range tx.SendsIn(all) {
		x.write(line{Send: &send})
	}
	for _, receipt := range collect(tx.session, func(scan scanner) record.Receipt {
		var ticket string
		var answer []byte
		scan(&ticket, &answer)
		return record.Receipt{Ticket: ticket, Answer: json.RawMessage(answer)}
	}, `SELECT ticket, answer FROM receipts WHERE pid = ? ORDER BY ticket`, tx.id) {
		x.write(line{Receipt: &receipt})
	}
}
