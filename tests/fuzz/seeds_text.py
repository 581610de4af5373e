from pathlib import Path

CSV, TSV, TXT, JSONL = "\0\1\2\3"
SEEDS = {
    "pandas": CSV + ",0,1,2\n0,0.5,-1e-3,2\n1,nan,.5,3.\n2,1,2,3\n",
    "titled": CSV + "\ufeffReport;;\r\n\r\nid;d0;d1\r\n007;0,5;1.5\r\n;;\r\nb;2.5;1\r\n",
    "lists": CSV + 'key,doc_id,v,tags\n1,"a ""b""","[0.5, np.float32(1)]","[\'x\', \'y\']"\n',
    "printed": CSV + 'text,v\n"two\nlines","[ 0.5  1.\n -2. ]"\nb,"[1 ... 3]"\n',
    "bare": TSV + "0\t0.5\t1.5\n1\t2.5\t-0\n2\t18446744073709551615\t1\n",
    "glove": TXT + 'the 0.5 1.5\n" 1 2\n. . . -1 2.5\n',
    "word2vec": TXT + "2 3\n17 0.5 1.5 2 \n</s> 1 2 3 \n",
    "objects": JSONL + '{"id": "a\\"", "v": [0.5, 1], "m": {"a": [1]}}\n\n{"id": "b", "v": [1, 2]}',
    "arrays": JSONL + "[0.5, 1]\n[2, 3]\n",
}
for name, text in SEEDS.items():
    Path(name).write_bytes(text.encode())
