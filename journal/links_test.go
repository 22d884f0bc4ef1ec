package journal_test

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/journal"
)

func TestALinkOutlastsADeletionAndNotAWrite(t *testing.T) {
	check.NeedsUnlinking(t)
	k := keeperWithFiles(t)
	file := k.file([]byte("linked"))
	for range 2 {
		k.Must(k.Store.SaveLink(t.Context(), k.Name, file.Name(), "link"))
	}
	k.change("link", "", false)
	k.Must(os.Remove(file.Name()))
	k.Must(k.Store.SweepContent(t.Context()))
	k.expect("link", []byte("linked"))
	path, ok, err := k.Store.LinkPath(t.Context(), "link")
	k.Must(err)
	k.equal(true, ok)
	k.equal([]string{path}, k.files())

	reader, _, err := k.Store.OpenBlob(t.Context(), "link")
	k.Must(err)
	defer reader.Close()
	_, err = file.WriteString("LINKED")
	k.Must(err)
	failures := map[string]error{}
	_, failures["a read under way"] = io.ReadAll(reader)
	_, failures["OpenBlob"] = k.read("link")
	_, failures["Blob"] = k.Store.Blob(t.Context(), "link")
	_, failures["BlobSize"] = k.Store.BlobSize(t.Context(), "link")
	_, _, failures["LinkPath"] = k.Store.LinkPath(t.Context(), "link")
	for name, err := range failures {
		if !errors.Is(err, journal.ErrContentLost) {
			t.Errorf("%s: %v", name, err)
		}
	}
	k.equal([]string{}, k.problems())

	k.Must(k.Store.Erase(t.Context(), k.Name, "test", func(*journal.Tx) error { return nil }))
	k.equal(0, len(k.files()))
}

func TestWhatCannotBeLinkedSaysSo(t *testing.T) {
	k := keeperWithFiles(t)
	inRows := testjournal.Deploy(t, testjournal.Memory(t), "name: p")
	for name, err := range map[string]error{
		"a directory":          k.Store.SaveLink(t.Context(), "p", t.TempDir(), "link"),
		"no content directory": inRows.Store.SaveLink(t.Context(), "p", k.file(nil).Name(), "link"),
	} {
		if !errors.Is(err, journal.ErrCannotLink) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
